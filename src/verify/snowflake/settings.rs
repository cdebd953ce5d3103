//! Which account and table to query, from `--reader-option` and `SNOWFLAKE_*` variables.

use std::collections::BTreeMap;
use std::time::Duration;

use url::Url;

use super::login::Login;
use crate::error::{Error, Result};
use crate::http::plain_url;
use crate::options::Setting;
use crate::sql::snowflake::{fold_case, identifier};

/// The options that are passed on in each request, under the same names.
const CONTEXT_KEYS: [&str; 4] = ["database", "schema", "warehouse", "role"];
const OTHER_KEYS: [&str; 8] =
    ["account", "url", "token", "token-type", "user", "private-key", "table", "timeout"];
const DOMAIN: &str = ".snowflakecomputing.com";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_TIMEOUT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A full name is `DATABASE.SCHEMA.TABLE`.
const MAX_NAME_PARTS: usize = 3;

pub struct Settings {
    pub url: Url,
    pub login: Login,
    pub context: Vec<(&'static str, String)>,
    /// The table's name as SQL. `None` means the name that `lakemirror sql` gives it.
    pub table: Option<String>,
    pub timeout: Duration,
}

impl Settings {
    pub fn new(options: &[Setting]) -> Result<Self> {
        let given = Given::new(options, |name| std::env::var(name).ok())?;
        let account = given.get("account")?.map(|text| parse_account(&text)).transpose()?;
        let url = match (given.get("url")?, &account) {
            (Some(url), _) => url,
            // An underscore is valid in an account's name, and not in a host's.
            (None, Some(account)) => format!("https://{}{DOMAIN}", account.replace('_', "-")),
            (None, None) => return Err(missing("an account", "account")),
        };
        let url = plain_url(&url, "Snowflake's url")?;
        let account = account.or_else(|| Some(url.host_str()?.strip_suffix(DOMAIN)?.to_owned()));
        let mut context = Vec::new();
        for key in CONTEXT_KEYS {
            if let Some(text) = given.get(key)? {
                let [name] = name_parts(key, &text)?.try_into().map_err(|_| invalid_name(key))?;
                context.push((key, name));
            }
        }
        let table = given.get("table")?.map(|text| name_parts("table", &text)).transpose()?;
        let table =
            table.map(|parts| Vec::from_iter(parts.iter().map(|part| identifier(part))).join("."));
        let timeout =
            given.get("timeout")?.map_or(Ok(DEFAULT_TIMEOUT), |text| parse_timeout(&text))?;
        Ok(Self { url, login: given.login(account)?, context, table, timeout })
    }
}

/// The setting for each key, from an option or else a variable. Files have not been read yet.
struct Given(BTreeMap<&'static str, Setting>);

impl Given {
    fn new(options: &[Setting], variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let keys = || OTHER_KEYS.into_iter().chain(CONTEXT_KEYS);
        let mut given = BTreeMap::new();
        for option in options {
            let bare = option.key.strip_suffix(".env").or(option.key.strip_suffix(".file"));
            let key = keys().find(|key| *key == bare.unwrap_or(&option.key)).ok_or_else(|| {
                let known = Vec::from_iter(keys()).join(", ");
                Error::Usage(format!(
                    "{} is not an option of --reader snowflake. Its options are {known}",
                    option.key
                ))
            })?;
            given.insert(key, option.clone());
        }
        // An option also overrides the variable of its alternative, as `account` does for `url`.
        let is_overridden = |key| match key {
            "url" => given.contains_key("account"),
            "token" => given.contains_key("private-key"),
            "private-key" => given.contains_key("token"),
            _ => false,
        };
        for key in Vec::from_iter(keys().filter(|key| !is_overridden(*key))) {
            let name = variable_for(key);
            let read = |name: &str| variable(name).filter(|value| !value.is_empty());
            if let Some(value) = read(&name) {
                given.entry(key).or_insert(Setting::new(key, value));
            } else if let Some(path) = read(&format!("{name}_FILE")) {
                given.entry(key).or_insert(Setting::new(format!("{key}.file"), path));
            }
        }
        Ok(Self(given))
    }

    fn get(&self, key: &str) -> Result<Option<String>> {
        self.0.get(key).map(|setting| Ok(setting.resolved()?.1)).transpose()
    }

    fn login(&self, account: Option<String>) -> Result<Login> {
        match (self.0.get("token"), self.get("private-key")?) {
            (Some(token), None) => Login::token(token, self.get("token-type")?),
            (None, Some(pem)) => {
                let account = account.ok_or_else(|| missing("a key pair's account", "account"))?;
                let user = self.get("user")?.ok_or_else(|| missing("a key pair's user", "user"))?;
                Login::key_pair(&account, &user, &pem)
            }
            (None, None) => Err(missing("a token, or a user and a private-key", "token")),
            (Some(_), Some(_)) => Err(Error::Usage(
                "Snowflake was given both a token and a private-key. Give only one".into(),
            )),
        }
    }
}

fn variable_for(key: &str) -> String {
    format!("SNOWFLAKE_{}", key.to_uppercase().replace('-', "_"))
}

fn missing(what: &str, key: &str) -> Error {
    let variable = variable_for(key);
    Error::Usage(format!(
        "Snowflake needs {what}. Pass --reader-option {key}=..., or set {variable}"
    ))
}

/// Checks an account's identifier, which becomes part of a host name.
fn parse_account(text: &str) -> Result<String> {
    let text = text.strip_suffix(DOMAIN).unwrap_or(text);
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    if !text.split('.').all(is_label) {
        let rule = "Snowflake's account must be ORG-ACCOUNT or a locator";
        return Err(Error::Usage(format!("{rule}. To give a URL, use the url option")));
    }
    Ok(text.to_owned())
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let time = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    time.ok()
        .filter(|time| (Duration::from_secs(1)..=MAX_TIMEOUT).contains(time))
        .ok_or_else(|| Error::Usage("Snowflake's timeout must be from 1s to 7d".into()))
}

fn invalid_name(key: &str) -> Error {
    Error::Usage(format!(
        "Snowflake's {key} is not a valid name. Put a name that contains a dot in double quotes"
    ))
}

/// The parts of a dotted name, as Snowflake stores them. A part in double quotes keeps its case.
fn name_parts(key: &str, text: &str) -> Result<Vec<String>> {
    let mut quoted = false;
    let parts = text.split(|c| {
        quoted ^= c == '"';
        c == '.' && !quoted
    });
    let name = |part: &str| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => Some(inner.replace("\"\"", "\"")),
        None => (!part.contains('"')).then(|| fold_case(part)),
    };
    let names: Option<Vec<_>> = parts.map(|part| name(part).filter(|n| !n.is_empty())).collect();
    names.filter(|names| names.len() <= MAX_NAME_PARTS).ok_or_else(|| invalid_name(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quoted_name_keeps_its_case() {
        let parts = name_parts("table", r#"lake."a.""b".my-table"#).unwrap();
        assert_eq!(parts, ["LAKE", "a.\"b", "my-table"]);
        for text in ["", "a..b", "a.b.c.d", "\"a", "a\"b", "\"\""] {
            assert!(name_parts("table", text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_account_cannot_name_another_host() {
        assert_eq!(parse_account("xy1.eu-west-1.snowflakecomputing.com").unwrap(), "xy1.eu-west-1");
        for text in ["", "a/", "a#", "a?", "a@b", "a:1", "a..b", "https://a"] {
            assert!(parse_account(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_option_beats_the_variables_for_its_alternatives() {
        let options = [Setting::new("account", "own"), Setting::new("token", "own")];
        let given = Given::new(&options, |name| Some(name.to_owned())).unwrap();
        let values = ["account", "url", "private-key", "role"].map(|key| given.get(key).unwrap());
        assert_eq!(values, [Some("own".into()), None, None, Some("SNOWFLAKE_ROLE".into())]);
    }
}
