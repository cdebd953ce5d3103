//! What the engines' ways of quoting have in common.

/// `text` between quotation marks, with each such mark in it doubled.
pub fn quote(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}

/// Whether a name has only ASCII letters, digits and underscores.
pub fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
