//! Environment variables in a config file.

/// Expands `${NAME}` and `${NAME:-default}`, with `lookup` giving the variables' values. `$${`
/// stands for a literal `${`.
pub fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.push_str(before);
            expanded.push_str("${");
            rest = after;
            continue;
        }
        let (reference, after) =
            after.split_once('}').ok_or("a ${ is not closed. Write $${ for a literal ${")?;
        expanded.push_str(before);
        expanded.push_str(&value_of(reference, &lookup)?);
        rest = after;
    }
    Ok(expanded + rest)
}

/// The value of `NAME` or `NAME:-default`. As in a shell, the default also replaces an empty value.
fn value_of(reference: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    if let Some((name, default)) = reference.split_once(":-") {
        let value = lookup(name).filter(|value| !value.is_empty());
        return Ok(value.unwrap_or_else(|| default.to_owned()));
    }
    lookup(reference).ok_or_else(|| format!("the environment variable {reference} is not set"))
}

#[cfg(test)]
mod tests {
    fn expand(text: &str) -> Result<String, String> {
        super::expand(text, |name| match name {
            "LAKE" => Some("/lake".into()),
            "EMPTY" => Some(String::new()),
            "NESTED" => Some("${LAKE}".into()),
            _ => None,
        })
    }

    #[test]
    fn variables_defaults_and_escapes() {
        assert_eq!(expand("${LAKE}/t${EMPTY}").unwrap(), "/lake/t");
        assert_eq!(expand("${LAKE:-a} ${EMPTY:-b} ${UNSET:-c}").unwrap(), "/lake b c");
        assert_eq!(expand("$${LAKE} $LAKE ${NESTED}").unwrap(), "${LAKE} $LAKE ${LAKE}");
    }

    #[test]
    fn an_unset_or_unclosed_variable_is_an_error() {
        assert_eq!(expand("${UNSET}").unwrap_err(), "the environment variable UNSET is not set");
        assert!(expand("pass${word").unwrap_err().starts_with("a ${ is not closed"));
    }
}
