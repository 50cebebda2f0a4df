//! The arithmetic of `INCRBYFLOAT` and `HINCRBYFLOAT`.
//!
//! Redis reads, adds and prints C's `long double`, which on x86 has a 64-bit significand, and
//! its rounding shows in the 17 decimals that it prints. We give the same digits on every
//! processor. Everyday decimals are converted exactly in 128-bit integers; `rustc_apfloat`
//! does the addition and converts the rest.

use std::ops::Neg;

use rustc_apfloat::ieee::X87DoubleExtended;
use rustc_apfloat::{Float, Round, Status};
use smallvec::SmallVec;

/// Redis refuses a number whose text is this long.
pub const TEXT_LIMIT: usize = 5 * 1024;
const DECIMALS: usize = 17;
const DECIMAL_SCALE: u128 = 10u128.pow(DECIMALS as u32);
/// The exponent field of a value that equals its significand read as an integer.
const INTEGER_EXPONENT: i32 = 16383 + 63;
const SIGN_BIT: u32 = 79;

/// A number as printed; on the stack unless it is astronomical.
pub type FloatText = SmallVec<u8, 48>;

/// An x87 extended-precision number: finite or infinite, never NaN.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(X87DoubleExtended);

impl LongDouble {
    pub const ZERO: LongDouble = LongDouble(X87DoubleExtended::ZERO);

    /// The largest finite number.
    pub fn largest() -> LongDouble {
        LongDouble(X87DoubleExtended::largest())
    }

    /// Reads what `strtold` reads, if that is all of `text`. Refuses NaN, leading space, and
    /// numbers so large or small that they would become infinity or zero.
    pub fn parse(text: &[u8]) -> Option<LongDouble> {
        if text.len() >= TEXT_LIMIT {
            return None;
        }
        let (negative, unsigned) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] => (false, rest),
            _ => (false, text),
        };
        let magnitude = parse_plain(unsigned).or_else(|| parse_general(unsigned))?;
        Some(LongDouble(if negative { -magnitude } else { magnitude }))
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The sum, unless it is infinite or not a number.
    pub fn checked_add(self, other: LongDouble) -> Option<LongDouble> {
        let sum = (self.0 + other.0).value;
        sum.is_finite().then_some(LongDouble(sum))
    }

    /// A finite number rounded to 17 decimals, with no exponent, trailing zeros or minus zero.
    pub fn to_text(self) -> FloatText {
        let bits = self.0.to_bits();
        let significand = u128::from(bits as u64);
        let exponent = i32::from((bits >> 64) as u16 & 0x7fff) - INTEGER_EXPONENT;
        let (whole, decimals) = match exponent {
            // Width and precision beyond the largest value make the library print every digit.
            65.. => return format!("{:5000.5000}", self.0).as_bytes().into(),
            0.. => (significand << exponent, 0),
            -127.. => {
                let scaled = shift_rounding(significand * DECIMAL_SCALE, exponent.unsigned_abs());
                (scaled / DECIMAL_SCALE, (scaled % DECIMAL_SCALE) as u64)
            }
            _ => (0, 0),
        };
        let mut text = FloatText::new();
        if bits >> SIGN_BIT == 1 && (whole, decimals) != (0, 0) {
            text.push(b'-');
        }
        let mut digits = itoa::Buffer::new();
        text.extend_from_slice_copy(digits.format(whole).as_bytes());
        if decimals != 0 {
            // The added power of ten keeps the decimals' leading zeros.
            let padded = digits.format(decimals + DECIMAL_SCALE as u64);
            text.push(b'.');
            text.extend_from_slice_copy(&padded.trim_end_matches('0').as_bytes()[1..]);
        }
        text
    }
}

impl Neg for LongDouble {
    type Output = LongDouble;

    fn neg(self) -> LongDouble {
        LongDouble(-self.0)
    }
}

/// Divides by `2^shift`, for a shift of 1 to 127, rounding ties to even.
fn shift_rounding(value: u128, shift: u32) -> u128 {
    let (kept, dropped, half) = (value >> shift, value & ((1 << shift) - 1), 1 << (shift - 1));
    kept + u128::from(dropped > half || (dropped == half && kept & 1 == 1))
}

/// Reads up to 38 digits with at most 27 after the point, so that the digits fit 128 bits and
/// dividing by the power of five leaves more than 64 of them.
fn parse_plain(text: &[u8]) -> Option<X87DoubleExtended> {
    let (whole, decimals) = match text.iter().position(|&byte| byte == b'.') {
        Some(point) => (&text[..point], &text[point + 1..]),
        None => (text, &[][..]),
    };
    if !(1..=38).contains(&(whole.len() + decimals.len())) || decimals.len() > 27 {
        return None;
    }
    let digits = whole.iter().chain(decimals).try_fold(0u128, |number, byte| {
        byte.is_ascii_digit().then(|| number * 10 + u128::from(byte - b'0'))
    })?;
    if digits == 0 {
        return Some(X87DoubleExtended::ZERO);
    }
    let raised = digits.leading_zeros();
    let (dividend, divisor) = (digits << raised, u128::from(5u64.pow(decimals.len() as u32)));
    let quotient = dividend / divisor;
    // One more low bit records a remainder, which breaks what would look like a tie.
    let inexact = quotient * divisor != dividend;
    let spare = quotient.leading_zeros();
    let rounded = shift_rounding((quotient << spare) | u128::from(inexact), 64);
    let carry = (rounded >> 64) as u32;
    let exponent = INTEGER_EXPONENT as u32 + 64 + carry - raised - spare - decimals.len() as u32;
    Some(X87DoubleExtended::from_bits((u128::from(exponent) << 64) | (rounded >> carry)))
}

/// Reads infinity, exponents, hexadecimal and long runs of digits.
fn parse_general(text: &[u8]) -> Option<X87DoubleExtended> {
    let text = str::from_utf8(text).ok()?.to_ascii_lowercase();
    if text == "inf" || text == "infinity" {
        return Some(X87DoubleExtended::INFINITY);
    }
    let (prefix, radix, marker) =
        if text.starts_with("0x") { ("0x", 16, 'p') } else { ("", 10, 'e') };
    let body = &text[prefix.len()..];
    let (significand, exponent) = body.split_once(marker).unwrap_or((body, "0"));
    let all_digits =
        |text: &str, radix| !text.is_empty() && text.chars().all(|c| c.is_digit(radix));
    if !all_digits(&significand.replacen('.', "", 1), radix)
        || !all_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent), 10)
    {
        return None;
    }
    // No significand within the text limit brings a larger exponent back into range.
    let exponent = exponent.parse::<f64>().ok()?.clamp(-30_000.0, 30_000.0) as i32;
    let regular = format!("{prefix}{significand}{marker}{exponent}");
    let read = X87DoubleExtended::from_str_r(&regular, Round::NearestTiesToEven).ok()?;
    let vanished = read.value.is_zero() && read.status != Status::OK;
    (read.value.is_finite() && !vanished).then_some(read.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(left: &str, right: &str) -> Option<String> {
        let [left, right] = [left, right].map(|text| LongDouble::parse(text.as_bytes()).unwrap());
        Some(String::from_utf8(left.checked_add(right)?.to_text().to_vec()).unwrap())
    }

    #[test]
    fn sums_print_as_in_redis() {
        for (left, right, expected) in [
            ("10.5", "0.1", "10.6"),
            ("5.0e3", "2.0e2", "5200"),
            ("5010.5", "0.1", "5010.60000000000000009"),
            ("-1e-30", "0", "0"),
            ("0x10", "-.5", "15.5"),
            ("0X1.8P1", "1.", "4"),
            ("0e999999999999999999999", "-3", "-3"),
            ("-0x1p130", "0", "-1361129467683753853853498429727072845824"),
        ] {
            assert_eq!(sum(left, right).as_deref(), Some(expected), "{left} + {right}");
        }
        assert_eq!(sum("1e4932", "0").map(|text| text.len()), Some(4933));
        assert_eq!(sum("1e4932", "1e4932"), None);
        assert_eq!(sum("inf", "-Infinity"), None);
    }

    #[test]
    fn refuses_what_redis_refuses() {
        let long = "1".repeat(TEXT_LIMIT);
        let malformed = ["", " 1", "1 ", ".", "-", "--1", "1e", "e1", "1e+", "0x", "1.2.3", "1\0"];
        for text in malformed.into_iter().chain(["nan", "1e5000", "1e-5000", "0x1p99999", &long]) {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn plain_decimals_round_as_the_library_rounds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let alphabet = [&b"0123456789"[..], b"9", b"05"][rng.usize(..3)];
            let len = rng.usize(1..=38);
            let mut text: Vec<u8> =
                (0..len).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            text.insert(rng.usize(len.saturating_sub(27)..=len), b'.');
            let [plain, general] = [parse_plain(&text), parse_general(&text)].map(Option::unwrap);
            assert_eq!(plain.to_bits(), general.to_bits(), "{}", text.escape_ascii());
        }
    }
}
