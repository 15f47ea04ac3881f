//! Parameters on the wire, where `1.10` must not turn into `1.1` on its way to a path.

use std::collections::BTreeMap;

use millrace_contract::Options;
use millrace_pipeline::file::typed;
use serde::{Deserialize, Deserializer, Serializer, de, ser};
use serde_json::{Value, value::RawValue};

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Options, D::Error> {
    let raw = Box::<RawValue>::deserialize(deserializer)?;
    // This refuses what is no object, and bounds the depth of what follows.
    serde_json::from_str::<Options>(raw.get()).map_err(de::Error::custom)?;
    object(raw.get()).map_err(de::Error::custom)
}

/// For an answer, which has plain numbers, spelt as they were given.
pub(crate) fn serialize_plain<S: Serializer>(
    params: &Options,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut plain = BTreeMap::new();
    for (name, value) in params {
        let raw = RawValue::from_string(typed::plain_json(value));
        plain.insert(name, raw.map_err(ser::Error::custom)?);
    }
    serializer.collect_map(plain)
}

fn object(json: &str) -> serde_json::Result<Options> {
    let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    entries
        .into_iter()
        .map(|(key, raw)| Ok((key, value(raw)?)))
        .collect()
}

fn value(raw: &RawValue) -> serde_json::Result<Value> {
    let json = raw.get();
    match json.as_bytes()[0] {
        b'{' => object(json).map(Value::Object),
        b'[' => serde_json::from_str::<Vec<&RawValue>>(json)?
            .into_iter()
            .map(value)
            .collect(),
        b'"' => serde_json::from_str(json),
        _ => Ok(typed::spelt(serde_json::from_str(json)?, json)),
    }
}
