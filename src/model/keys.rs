//! Typed settings from a TOML table, with errors that name the key.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use crate::error::{Error, Result, ensure, suggestion};

/// Reads the table that stands under the dotted key `prefix`, which is empty for a whole config.
pub(crate) fn deserialize<T: DeserializeOwned>(prefix: &str, table: toml::Table) -> Result<T> {
    serde_path_to_error::deserialize(toml::Value::Table(table)).map_err(|error| {
        let parts = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let key: Vec<_> =
            std::iter::once(prefix.to_owned()).chain(parts).filter(|part| !part.is_empty()).collect();
        Error::setting(key.join("."), in_users_words(error.inner().message()))
    })
}

/// Checks a number of things, of which there must be some.
pub(crate) fn check_count(key: &str, count: u64, most: u64) -> Result<()> {
    ensure!((1..=most).contains(&count), key, "must be from 1 to {most}, not {count}");
    Ok(())
}

/// Serde speaks of Rust's types; a config has keys and numbers.
fn in_users_words(message: &str) -> String {
    const WORDS: [(&str, &str); 9] = [
        ("unknown field", "unknown key"),
        ("missing field", "missing key"),
        ("unknown variant", "unknown value"),
        ("expected usize", "expected a whole number, 0 or more"),
        ("expected u64", "expected a whole number, 0 or more"),
        ("expected u32", "expected a whole number, 0 or more"),
        ("expected f64", "expected a number"),
        ("a sequence", "a list"),
        ("expected struct", "expected a table of"),
    ];
    let mut text = WORDS.iter().fold(message.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours));
    let mut quoted = message.split('`').skip(1).step_by(2);
    if let Some(word) = quoted.next().filter(|_| message.starts_with("unknown")) {
        text += &suggestion(word, quoted);
    }
    text
}
