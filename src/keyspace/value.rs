//! What a key can hold.

use crate::config::Events;
use crate::types::Stored;
use crate::types::bloom::Bloom;
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::stream::Stream;
use crate::types::string::{Str, StrRef};
use crate::types::zset::SortedSet;

/// A key holds another type than the command works on.
#[derive(Debug)]
pub struct WrongType;

/// A type other than the string, which has verbs of its own because it may live inline.
pub trait Collection: Stored + Into<Value> {
    const TYPE: Type;

    fn of(value: &Value) -> Option<&Self>;

    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! values {
    ($($type:ident $name:literal $events:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Type { Str, $($type),+ }

        #[derive(Clone)]
        pub enum Value { Str(Str), $($type($type)),+ }

        #[derive(Clone, Copy)]
        pub enum ValueRef<'a> { Str(StrRef<'a>), $($type(&'a $type)),+ }

        impl Type {
            /// The answer to TYPE.
            pub fn name(self) -> &'static str {
                match self { Type::Str => "string", $(Type::$type => $name),+ }
            }

            /// The class of this type's own events.
            #[inline]
            pub fn events(self) -> Events {
                match self { Type::Str => Events::STRING, $(Type::$type => Events::$events),+ }
            }
        }

        impl Value {
            #[inline]
            pub fn view(&self) -> ValueRef<'_> {
                match self {
                    Value::Str(string) => ValueRef::Str(string.view()),
                    $(Value::$type(value) => ValueRef::$type(value)),+
                }
            }

            values!(@forward is_vacant bool, Str $($type)+);
            values!(@forward encoding &'static str, Str $($type)+);
            values!(@forward heap_bytes usize, Str $($type)+);
            values!(@forward drop_cost usize, Str $($type)+);

            pub fn compact(&mut self) {
                match self {
                    Value::Str(string) => string.compact(),
                    $(Value::$type(value) => value.compact()),+
                }
            }
        }

        impl ValueRef<'_> {
            #[inline]
            pub fn kind(self) -> Type {
                match self { ValueRef::Str(_) => Type::Str, $(ValueRef::$type(_) => Type::$type),+ }
            }
        }

        $(impl From<$type> for Value {
            fn from(value: $type) -> Value {
                Value::$type(value)
            }
        }

        impl Collection for $type {
            const TYPE: Type = Type::$type;

            #[inline]
            fn of(value: &Value) -> Option<&Self> {
                if let Value::$type(value) = value { Some(value) } else { None }
            }

            #[inline]
            fn of_mut(value: &mut Value) -> Option<&mut Self> {
                if let Value::$type(value) = value { Some(value) } else { None }
            }
        })+
    };
    (@forward $method:ident $result:ty, $($type:ident)+) => {
        pub fn $method(&self) -> $result {
            match self { $(Value::$type(value) => value.$method()),+ }
        }
    };
}

values! {
    List "list" LIST,
    Set "set" SET,
    SortedSet "zset" SORTED_SET,
    Hash "hash" HASH,
    Stream "stream" STREAM,
    Bloom "MBbloom--" MODULE,
}

impl From<Str> for Value {
    fn from(string: Str) -> Value {
        Value::Str(string)
    }
}
