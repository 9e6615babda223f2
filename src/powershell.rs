//! Text for PowerShell to read.

/// A string that expands nothing. It is all ASCII, since PowerShell 5 reads a file in the system's code page.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// The same without its quotes.
pub fn escaped(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit).map(char::from) {
        Ok(c @ ('"' | '$' | '`')) => format!("`{c}"),
        Ok(c @ ' '..='~') => c.into(),
        _ => format!("$([char]{unit:#x})"),
    };
    text.encode_utf16().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_string_expands_or_ends_it() {
        assert_eq!(quoted(r#"C:\a "b" $c`d'"#), r#""C:\a `"b`" `$c``d'""#);
        assert_eq!(quoted("é\u{201d}\n"), r#""$([char]0xe9)$([char]0x201d)$([char]0xa)""#);
    }
}
