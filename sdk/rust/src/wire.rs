/// Defines conversions between this crate's types and those generated from the WIT interface
/// `types`, which must be in scope as `wit`. Guest and host have different generators, and share
/// this instead.
///
/// Buffers are moved, not copied. Whatever comes off the wire is checked.
#[doc(hidden)]
#[macro_export]
macro_rules! wire_conversions {
    () => {
        $crate::wire_conversions!(@mirror DataType {
            Boolean Integer Float32 Float64 Timestamp Text TextList Vector
        });
        $crate::wire_conversions!(@payload Error Failure { Invalid Retryable });
        $crate::wire_conversions!(@payload Outcome Outcome { Done Again });
        $crate::wire_conversions!(@record Field { name data_type width slots });
        $crate::wire_conversions!(@record About { name version summary options });

        impl From<$crate::Target> for wit::Target {
            fn from(target: $crate::Target) -> Self {
                match target {
                    $crate::Target::Values => Self::Values,
                    $crate::Target::Classes(names) => Self::Classes(names),
                }
            }
        }

        impl From<wit::Target> for $crate::Target {
            fn from(target: wit::Target) -> Self {
                match target {
                    wit::Target::Values => Self::Values,
                    wit::Target::Classes(names) => Self::Classes(names),
                }
            }
        }

        impl From<$crate::Strings> for wit::Strings {
            fn from(strings: $crate::Strings) -> Self {
                let (offsets, bytes) = strings.into_parts();
                Self { offsets, bytes }
            }
        }

        impl From<$crate::Column> for wit::Column {
            fn from(column: $crate::Column) -> Self {
                use $crate::Values;
                let (values, validity) = column.into_parts();
                let values = match values {
                    Values::Boolean(bits) => wit::Values::Boolean(bits.into_bytes()),
                    Values::Integer(values) => wit::Values::Integer(values),
                    Values::Float32(values) => wit::Values::Float32(values),
                    Values::Float64(values) => wit::Values::Float64(values),
                    Values::Timestamp(values) => wit::Values::Timestamp(values),
                    Values::Text(strings) => wit::Values::Text(strings.into()),
                    Values::Dictionary { codes, levels } => {
                        wit::Values::Dictionary(wit::Dictionary { codes, levels: levels.into() })
                    }
                    Values::TextList { offsets, items } => {
                        wit::Values::TextList(wit::StringLists { offsets, items: items.into() })
                    }
                    Values::Vector(vectors) => {
                        let (offsets, indices, values) = vectors.into_parts();
                        wit::Values::Vector(wit::Vectors { offsets, indices, values })
                    }
                };
                Self { validity: validity.map($crate::Bits::into_bytes), values }
            }
        }

        impl wit::Strings {
            fn check(self) -> $crate::Result<$crate::Strings> {
                $crate::Strings::from_parts(self.offsets, self.bytes)
            }
        }

        impl wit::Column {
            pub(crate) fn check(self, len: usize) -> $crate::Result<$crate::Column> {
                use $crate::{Bits, Values};
                let values = match self.values {
                    wit::Values::Boolean(bytes) => Values::Boolean(Bits::from_bytes(bytes, len)?),
                    wit::Values::Integer(values) => Values::Integer(values),
                    wit::Values::Float32(values) => Values::Float32(values),
                    wit::Values::Float64(values) => Values::Float64(values),
                    wit::Values::Timestamp(values) => Values::Timestamp(values),
                    wit::Values::Text(raw) => Values::Text(raw.check()?),
                    wit::Values::Dictionary(wit::Dictionary { codes, levels }) => {
                        Values::Dictionary { codes, levels: levels.check()? }
                    }
                    wit::Values::TextList(wit::StringLists { offsets, items }) => {
                        Values::TextList { offsets, items: items.check()? }
                    }
                    wit::Values::Vector(wit::Vectors { offsets, indices, values }) => {
                        Values::Vector($crate::Vectors::from_parts(offsets, indices, values)?)
                    }
                };
                let validity = self.validity.map(|bytes| Bits::from_bytes(bytes, len));
                let column = $crate::Column::new(values, validity.transpose()?)?;
                if column.len() != len {
                    let problem = format!("it has {} values for {len} rows", column.len());
                    return Err($crate::Error::invalid(problem));
                }
                Ok(column)
            }
        }
    };
    (@mirror $name:ident { $($case:ident)* }) => {
        impl From<$crate::$name> for wit::$name {
            fn from(value: $crate::$name) -> Self {
                match value { $($crate::$name::$case => Self::$case,)* }
            }
        }

        impl From<wit::$name> for $crate::$name {
            fn from(value: wit::$name) -> Self {
                match value { $(wit::$name::$case => Self::$case,)* }
            }
        }
    };
    (@payload $ours:ident $theirs:ident { $($case:ident)* }) => {
        impl From<$crate::$ours> for wit::$theirs {
            fn from(value: $crate::$ours) -> Self {
                match value { $($crate::$ours::$case(payload) => Self::$case(payload),)* }
            }
        }
    };
    (@record $name:ident { $($field:ident)* }) => {
        impl From<$crate::$name> for wit::$name {
            fn from(value: $crate::$name) -> Self {
                Self { $($field: value.$field.into(),)* }
            }
        }

        impl From<wit::$name> for $crate::$name {
            fn from(value: wit::$name) -> Self {
                Self { $($field: value.$field.into(),)* }
            }
        }
    };
}
