//! The conventions that all wire types share.

/// Makes a protocol struct from the given fields, and leaves the others at their defaults.
///
/// It stands in for a struct literal, which would stop compiling when a later version adds a field.
#[macro_export]
macro_rules! build {
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
    ($type:path { $($field:ident $(: $value:expr)?),+ $(,)? }) => {{
        let mut built = <$type>::default();
        $(built.$field = $crate::build!(@value $field $($value)?);)+
        built
    }};
}

/// A struct that the daemon sends. Readers ignore fields that they don't know.
macro_rules! shape {
    ($item:item) => {
        #[serde_with::skip_serializing_none]
        #[derive(
            Clone,
            Debug,
            Default,
            PartialEq,
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
        )]
        #[serde(rename_all = "camelCase")]
        #[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
        $item
    };
}

/// A struct that clients send. An unknown field is refused, since a misspelt `deny` must not pass.
macro_rules! params {
    ($item:item) => {
        #[serde_with::skip_serializing_none]
        #[derive(
            Clone,
            Debug,
            Default,
            PartialEq,
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
        )]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
        $item
    };
}

/// An enum that is one word on the wire, and prints and parses as that word.
macro_rules! word {
    ($(#[$meta:meta])* pub enum $name:ident $variants:tt) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        $(#[$meta])*
        pub enum $name $variants

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(word))
            }
        }
    };
}

/// Writes a time with exactly three decimals, so that times sort as text and one format string reads them all.
pub(crate) fn time<S: serde::Serializer>(
    time: &(impl Copy + Into<Option<jiff::Timestamp>>),
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match (*time).into() {
        Some(time) => serializer.collect_str(&format_args!("{time:.3}")),
        None => serializer.serialize_none(),
    }
}
