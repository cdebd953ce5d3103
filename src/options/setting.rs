//! Options whose values may be secrets.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use clap::builder::TypedValueParser;

use crate::error::Error;

/// A `KEY=VALUE` pair whose value may be a secret, and so is never printed. `KEY.env=NAME` takes
/// the value from an environment variable, and `KEY.file=PATH` from a file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    pub(crate) key: String,
    pub(crate) value: String,
}

impl Setting {
    /// Pairs a key with its value.
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into() }
    }

    /// The key and its value, which `KEY.env` and `KEY.file` fetch from where they say.
    pub(crate) fn resolved(&self) -> Result<(String, String), Error> {
        let Self { key, value } = self;
        // The text may be a secret that was meant for the plain key, so it is not quoted.
        let unreadable = |cause: &dyn fmt::Display| {
            Error::Usage(format!("{key} names nothing that can be read: {cause}"))
        };
        Ok(match key.rsplit_once('.') {
            Some((key, "env")) => {
                (key.into(), std::env::var(value).map_err(|_| unreadable(&"no such variable"))?)
            }
            Some((key, "file")) => {
                let text = std::fs::read_to_string(value).map_err(|cause| unreadable(&cause))?;
                (key.into(), text.trim_start_matches('\u{feff}').trim().into())
            }
            _ => (key.clone(), value.clone()),
        })
    }

    pub(crate) fn resolve(settings: &[Self]) -> Result<BTreeMap<String, String>, Error> {
        settings.iter().map(Self::resolved).collect()
    }

    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        SettingParser
    }
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(pair: &str) -> Result<Self, Self::Err> {
        // A key with such a character has swallowed part of its value.
        let is_key =
            |key: &str| !key.is_empty() && !key.contains(|c: char| c == ':' || c.is_whitespace());
        let (key, value) =
            pair.split_once('=').filter(|(key, _)| is_key(key)).ok_or("expected KEY=VALUE")?;
        Ok(Self::new(key, value))
    }
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=***", self.key)
    }
}

/// clap's own parsers quote the text that they reject, which here may be a secret.
#[derive(Clone)]
struct SettingParser;

impl TypedValueParser for SettingParser {
    type Value = Setting;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Setting, clap::Error> {
        text.to_string_lossy().parse().map_err(|cause| {
            let flag = flag.and_then(clap::Arg::get_long).unwrap_or_default();
            command
                .clone()
                .error(clap::error::ErrorKind::InvalidValue, format!("--{flag}: {cause}"))
        })
    }
}
