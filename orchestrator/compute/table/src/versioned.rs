use millrace_contract::Failure;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A stored JSON document that starts with its format and version.
pub trait Versioned: Serialize + DeserializeOwned {
    const FORMAT: &str;
    /// The version written. Every earlier one must still be read.
    const VERSION: u32;

    fn to_bytes(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Document<'a, T> {
            format: &'a str,
            version: u32,
            #[serde(flatten)]
            body: &'a T,
        }
        let document = Document {
            format: Self::FORMAT,
            version: Self::VERSION,
            body: self,
        };
        serde_json::to_vec(&document).expect("stored documents have only text for keys")
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u32,
        }
        let format = Self::FORMAT;
        let version = match serde_json::from_slice::<Header>(bytes) {
            Ok(header) if header.format == format => header.version,
            _ => return Err(Failure::bad_input(format!("this is not a {format}"))),
        };
        if version > Self::VERSION {
            return Err(Failure::bad_input(format!(
                "this {format} has format version {version}, from a newer millrace; \
                 upgrade to read it"
            )));
        }
        serde_json::from_slice(bytes)
            .map_err(|error| Failure::bad_input(format!("this {format} is not valid: {error}")))
    }
}
