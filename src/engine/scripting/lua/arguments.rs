//! Reading arguments by Lua's rules, in which numbers and strings stand for each other.

use std::convert::Infallible;

use super::{At, Outcome, Raise, Stack, Value};

/// The digits that Lua prints of a number.
const DIGITS: usize = 14;

/// Appends a number as C's `%.{digits}g` spells it.
pub fn number_text(out: &mut Vec<u8>, number: f64, digits: usize) {
    let whole = number as i64;
    if whole as f64 == number && whole != 0 && (whole.unsigned_abs().ilog10() as usize) < digits {
        return out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
    }
    out.extend(number.is_sign_negative().then_some(b'-'));
    if number == 0.0 || !number.is_finite() {
        return out.extend_from_slice(number.abs().to_string().to_ascii_lowercase().as_bytes());
    }
    let scientific = format!("{:.*e}", digits - 1, number.abs());
    let (mantissa, exponent) = scientific.split_once('e').expect("it was asked for");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let (mantissa, suffix) = if (-4..digits as i32).contains(&exponent) {
        (format!("{:.*}", (digits as i32 - 1 - exponent) as usize, number.abs()), String::new())
    } else {
        (mantissa.to_owned(), format!("e{exponent:+03}"))
    };
    let zeros = if mantissa.contains('.') { '0' } else { '.' };
    out.extend(
        mantissa.trim_end_matches(zeros).trim_end_matches('.').bytes().chain(suffix.bytes()),
    );
}

impl Value<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Value::Absent => "no value",
            Value::Nil => "nil",
            Value::Boolean(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Table => "table",
            Value::Function => "function",
            Value::Thread => "thread",
            Value::Null => "userdata",
        }
    }

    #[inline]
    pub fn is_nil(self) -> bool {
        matches!(self, Value::Absent | Value::Nil)
    }

    #[inline]
    pub fn is_true(self) -> bool {
        !self.is_nil() && self != Value::Boolean(false)
    }

    /// Whether a table can hold a value under it.
    #[inline(always)]
    pub fn is_key(self) -> bool {
        !self.is_nil() && !matches!(self, Value::Number(number) if number.is_nan())
    }
}

impl Stack<'_> {
    #[cold]
    pub fn wrong_type(&self, at: At, expected: &str) -> Raise {
        Raise::argument(at, format!("{expected} expected, got {}", self.get(at).type_name()))
    }

    /// Fails unless the argument is a table or a function, as `expected` is.
    #[inline]
    pub fn expect(&self, at: At, expected: Value) -> Outcome<()> {
        if self.get(at) == expected {
            Ok(())
        } else {
            Err(self.wrong_type(at, expected.type_name()))
        }
    }

    /// A string, or a number, which becomes one.
    #[inline]
    pub fn string_argument(&mut self, at: At) -> Outcome<&[u8]> {
        if let Value::Number(number) = self.get(at) {
            let mut text = Vec::new();
            number_text(&mut text, number, DIGITS);
            self.push_bytes(&text);
            self.replace(at);
        }
        match self.get(at) {
            Value::String(bytes) => Ok(bytes),
            _ => Err(self.wrong_type(at, "string")),
        }
    }

    /// Lends the string arguments at a position and the next.
    #[inline]
    pub fn with_strings<T>(
        &mut self,
        at: At,
        work: impl FnOnce(&mut Self, &[u8], &[u8]) -> Outcome<T>,
    ) -> Outcome<T> {
        self.string_argument(at)?;
        self.string_argument(at + 1)?;
        self.with_string(at, |stack, first| {
            stack.with_string(at + 1, |stack, second| work(stack, first, second))
        })
    }

    /// What Lua's `tostring` gives for a value, or the name of its type if that is an address.
    pub fn text(&self, at: At) -> Vec<u8> {
        let mut text = Vec::new();
        match self.get(at) {
            Value::String(bytes) => text.extend_from_slice(bytes),
            Value::Number(number) => number_text(&mut text, number, DIGITS),
            Value::Boolean(yes) => text.extend(yes.to_string().bytes()),
            other => text.extend(other.type_name().bytes()),
        }
        text
    }

    /// A table's largest key, if all are positive integers; 0 if it has none.
    pub fn largest_index(&mut self, table: At) -> Option<usize> {
        let mut largest = 0;
        let scanned = self.for_each(table, |stack, key| match stack.get(key) {
            Value::Number(index) if index >= 1.0 && f64::from(index as i32) == index => {
                largest = largest.max(index as usize);
                Ok(())
            }
            _ => Err(()),
        });
        scanned.ok().map(|()| largest)
    }

    /// How many keys a table has.
    pub fn count_entries(&mut self, table: At) -> usize {
        let mut count = 0;
        let Ok(()) = self.for_each::<Infallible>(table, |_, _| {
            count += 1;
            Ok(())
        });
        count
    }

    #[inline]
    pub fn number_argument(&self, at: At) -> Outcome<f64> {
        self.to_number(at).ok_or_else(|| self.wrong_type(at, "number"))
    }

    /// A number without its fraction.
    #[inline]
    pub fn integer_argument(&self, at: At) -> Outcome<i64> {
        Ok(self.number_argument(at)? as i64)
    }

    #[inline]
    pub fn optional_integer(&self, at: At) -> Outcome<Option<i64>> {
        if self.get(at).is_nil() { Ok(None) } else { self.integer_argument(at).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_in_c() {
        for (number, digits, printed) in [
            (0.0, 14, "0"),
            (-0.0, 14, "-0"),
            (100.0, 14, "100"),
            (100.0, 2, "1e+02"),
            (99.99, 3, "100"),
            (99_999_999_999_999.0, 14, "99999999999999"),
            (1e14, 14, "1e+14"),
            (-0.000_123_45, 3, "-0.000123"),
            (0.000_01, 14, "1e-05"),
            (1.5e300, 14, "1.5e+300"),
            (f64::NEG_INFINITY, 14, "-inf"),
            (f64::NAN, 14, "nan"),
        ] {
            let mut text = Vec::new();
            number_text(&mut text, number, digits);
            assert_eq!(text, printed.as_bytes(), "{printed}");
        }
    }
}
