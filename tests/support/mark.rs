//! What may differ between two right answers to one command.

use super::{Command, Reply};

/// No mark forgives a different error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mark {
    #[default]
    Exact,
    /// The elements come in any order. For the SCAN family, those of the page do.
    Unordered,
    /// The same for pairs, whether flat, nested or a map.
    Pairs,
    /// Every aggregate at every depth comes in any order.
    Deep,
    /// Types and lengths of aggregates are fixed, but not values.
    Shape,
    /// Any reply that is not an error.
    Any,
    /// Numbers may differ by this much. Only two live replies can be compared so.
    Near(f64),
}

impl Mark {
    /// The mark as a case file spells it, after the `@`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "unordered" => Self::Unordered,
            "pairs" => Self::Pairs,
            "deep" => Self::Deep,
            "shape" => Self::Shape,
            "any" => Self::Any,
            _ => return None,
        })
    }

    /// One form for all the replies that this mark takes as equal.
    pub fn normalise(self, command: &Command, mut reply: Reply) -> Reply {
        if reply.is_error() {
            return reply;
        }
        let is_scan = command.name().ends_with("SCAN");
        match (self, reply.as_items_mut()) {
            (Self::Unordered | Self::Pairs, Some([_cursor, page])) if is_scan => self.sort(page),
            (Self::Unordered | Self::Pairs | Self::Deep, _) => self.sort(&mut reply),
            (Self::Shape, _) => erase_values(&mut reply),
            (Self::Any, _) => reply = Reply::Any("any"),
            _ => {}
        }
        reply
    }

    /// Whether two normalised replies agree.
    pub fn agree(self, left: &Reply, right: &Reply) -> bool {
        let Self::Near(tolerance) = self else { return left == right };
        if std::mem::discriminant(left) != std::mem::discriminant(right) {
            return false;
        }
        if let Some((left, right)) = left.as_items().zip(right.as_items()) {
            return left.len() == right.len()
                && left.iter().zip(right).all(|(l, r)| self.agree(l, r));
        }
        let numbers = left.number().zip(right.number());
        left == right || numbers.is_some_and(|(left, right)| (left - right).abs() <= tolerance)
    }

    fn sort(self, reply: &mut Reply) {
        let is_map = matches!(reply, Reply::Map(_));
        let Some(items) = reply.as_items_mut() else { return };
        if self == Self::Deep {
            items.iter_mut().for_each(|item| self.sort(item));
        }
        let is_flat = items.first().is_some_and(|first| first.as_items().is_none());
        if is_map || (self == Self::Pairs && is_flat) {
            items.as_chunks_mut::<2>().0.sort();
        } else {
            items.sort();
        }
    }
}

fn erase_values(reply: &mut Reply) {
    match reply {
        Reply::Int(_) => *reply = Reply::Any("integer"),
        Reply::Double(_) => *reply = Reply::Any("double"),
        Reply::Bulk(_) => *reply = Reply::Any("string"),
        Reply::Verbatim(_) => *reply = Reply::Any("verbatim"),
        _ => reply.as_items_mut().into_iter().flatten().for_each(erase_values),
    }
}
