//! Numbers as Redis reads and writes them.

use lexical_write_float::{BUFFER_SIZE, ToLexical};
use smallvec::SmallVec;

/// Reads an integer in its one canonical spelling: no plus sign, spaces or leading zeros.
#[inline]
pub fn parse_i64(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    if digits.len() > 19 || !matches!(digits.first(), Some(b'1'..=b'9')) {
        return None;
    }
    let mut magnitude = 0u64;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() }
}

/// Reads a double as C's `strtod` does when it must use the whole text: leading spaces,
/// hexadecimal and overflow to infinity pass, and empty text is zero. Redis reads the ends of a
/// score range so. NaN is refused.
#[inline]
pub fn parse_f64_lenient(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().or_else(|| super::os::strtod(text)).filter(|n| !n.is_nan())
}

/// Reads a double as Redis reads a value: no spaces, no NaN, nothing too large or too small.
#[inline]
pub fn parse_f64(text: &[u8]) -> Option<f64> {
    if *text.first()? <= b' ' {
        return None;
    }
    let number = parse_f64_lenient(text)?;
    let mantissa = || text.iter().take_while(|byte| !b"eEpP".contains(byte));
    let out_of_range = (number == 0.0 || number.is_infinite())
        && mantissa().any(|byte| matches!(byte, b'1'..=b'9'));
    (!out_of_range).then_some(number)
}

/// Room to spell a double as Redis does.
pub struct DoubleText {
    integer: itoa::Buffer,
    shortest: zmij::Buffer,
    digits: [u8; BUFFER_SIZE],
    relaid: SmallVec<u8, 32>,
}

impl Default for DoubleText {
    #[inline]
    fn default() -> DoubleText {
        DoubleText {
            integer: itoa::Buffer::new(),
            shortest: zmij::Buffer::new(),
            digits: [0; _],
            relaid: SmallVec::new(),
        }
    }
}

impl DoubleText {
    /// Digits come from Grisu2, as Redis's do: a strictly shortest algorithm would differ from
    /// it in the last digit of some values. That one is faster, and is used where they must agree.
    #[inline]
    pub fn format(&mut self, number: f64) -> &[u8] {
        const LARGEST_WHOLE: f64 = (1u64 << 62) as f64;
        let magnitude = number.abs();
        if magnitude <= LARGEST_WHOLE && number as i64 as f64 == number {
            let negative_zero = number == 0.0 && number.is_sign_negative();
            return if negative_zero {
                b"-0"
            } else {
                self.integer.format(number as i64).as_bytes()
            };
        }
        if !number.is_finite() {
            return if number.is_nan() {
                b"nan"
            } else if number > 0.0 {
                b"inf"
            } else {
                b"-inf"
            };
        }
        let text = if grisu_is_shortest(magnitude) {
            self.shortest.format_finite(number).as_bytes()
        } else {
            number.to_lexical(&mut self.digits)
        };
        if (0.001..10_000.0).contains(&magnitude) {
            return text;
        }
        lay_out(text, &mut self.relaid);
        &self.relaid
    }
}

/// Whether Grisu2 is sure to give the shortest and nearest digits, as it is for 98 in 100 numbers
/// of everyday size. It strays only when a candidate is within its rounding error, under 1/256 of
/// the gap between doubles, of a tie or of the end of the number's interval.
#[inline]
fn grisu_is_shortest(magnitude: f64) -> bool {
    const ONE: u64 = 1 << 32;
    const POWERS_OF_TEN: [u64; 20] = {
        let mut powers = [1; 20];
        let mut i = 1;
        while i < powers.len() {
            powers[i] = powers[i - 1] * 10;
            i += 1;
        }
        powers
    };
    if !(0.001..1e6).contains(&magnitude) {
        return false;
    }
    let fraction = magnitude.to_bits() & ((1 << 52) - 1);
    let shift = 1075 - (magnitude.to_bits() >> 52);
    // In fixed point, scaled so that neighbouring doubles are from 1 to 10 apart: the digits are
    // then a multiple of ten if one is near enough, or else the nearest integer.
    let scale = POWERS_OF_TEN[(shift * 1233 / 4096 + 1) as usize];
    let gap = scale >> (shift - 32);
    let scaled = (u128::from(fraction | 1 << 52) * u128::from(scale)) >> (shift - 32);
    let past_one = scaled as u64 % ONE;
    let past_ten = (scaled >> 32) as u64 % 10 * ONE + past_one;
    let to_ten = past_ten.min(10 * ONE - past_ten);
    let clear = |a: u64, b: u64| a.abs_diff(b) > gap / 256;
    // Below a power of two the gap is halved.
    (fraction != 0) & clear(to_ten, gap / 2) & ((to_ten < gap / 2) | clear(past_one, ONE / 2))
}

/// Chooses between plain and scientific notation where Redis does.
fn lay_out(text: &[u8], out: &mut SmallVec<u8, 32>) {
    out.clear();
    let mut parts = text.splitn(2, |&byte| byte == b'e');
    let mantissa = parts.next().unwrap_or_default();
    // The number is `digits` times ten to the power of `scale`.
    let mut scale = parts.next().and_then(parse_i64).unwrap_or(0);
    if let Some(point) = memchr::memchr(b'.', mantissa) {
        scale -= (mantissa.len() - point - 1) as i64;
    }
    let significant = mantissa.iter().filter(|byte| byte.is_ascii_digit());
    let mut digits: SmallVec<u8, 32> = significant.skip_while(|&&d| d == b'0').copied().collect();
    while digits.last() == Some(&b'0') {
        digits.pop();
        scale += 1;
    }
    let whole_digits = digits.len() as i64 + scale;
    let zeros = |count: i64| std::iter::repeat_n(b'0', count as usize);
    out.extend(mantissa.starts_with(b"-").then_some(b'-'));
    if (0..8).contains(&scale) {
        out.extend(digits.into_iter().chain(zeros(scale)));
    } else if (-6..0).contains(&scale) && whole_digits <= 0 {
        out.extend(b"0.".iter().copied().chain(zeros(-whole_digits)).chain(digits));
    } else if (-6..0).contains(&scale) {
        digits.insert(whole_digits as usize, b'.');
        out.extend(digits);
    } else {
        if digits.len() > 1 {
            digits.insert(1, b'.');
        }
        out.extend(digits);
        out.extend_from_slice_copy(if whole_digits > 0 { b"e+" } else { b"e" });
        out.extend_from_slice_copy(itoa::Buffer::new().format(whole_digits - 1).as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_one_spelling() {
        for number in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(parse_i64(number.to_string().as_bytes()), Some(number));
        }
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1x", "9223372036854775808"] {
            assert_eq!(parse_i64(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn the_shortest_digits_are_used_only_where_they_are_those_of_grisu() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut disagreements = 0;
        for _ in 0..100_000 {
            // Short mantissas and short decimals land on the ties and ends that matter.
            let any = 10f64.powf(9.0 * rng.f64() - 3.0);
            let power = 10f64.powi(rng.i32(0..14));
            let truncated = f64::from_bits(any.to_bits() & u64::MAX << rng.u32(..53));
            for number in [any, truncated, (any * power).round() / power] {
                let shortest = zmij::Buffer::new().format(number).to_owned();
                if shortest.as_bytes() != number.to_lexical(&mut [0; BUFFER_SIZE]) {
                    assert!(!grisu_is_shortest(number), "{number}");
                    disagreements += 1;
                }
            }
        }
        assert!(disagreements > 0);
        assert_eq!(DoubleText::default().format(-134.705_136_716_365_8), b"-134.70513671636581");
    }

    #[test]
    fn doubles_read_and_print_as_in_redis() {
        for (text, printed) in [
            ("1e18", "1000000000000000000"),
            ("9223372036854775807", "9223372036854776000"),
            ("1e19", "1e+19"),
            ("1234567890123e7", "12345678901230000000"),
            ("1234567890123e8", "1.234567890123e+20"),
            ("-0.000001", "-0.000001"),
            ("1e-7", "1e-7"),
            ("0.000012345678901234", "1.2345678901234e-5"),
            ("1234567.1234567", "1.2345671234567e+6"),
            ("1234567890123456.5", "1234567890123456.5"),
            ("5e-324", "5e-324"),
            ("0x10", "16"),
            ("+.5", "0.5"),
            ("-Infinity", "-inf"),
        ] {
            let number = parse_f64(text.as_bytes()).unwrap();
            assert_eq!(DoubleText::default().format(number), printed.as_bytes(), "{text}");
        }
        for text in ["", "nan", " 1", "1 ", "1e", "1e400", "1e-400", "1\0"] {
            assert_eq!(parse_f64(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(parse_f64_lenient(b" 1e400"), Some(f64::INFINITY));
    }
}
