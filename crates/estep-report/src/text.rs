//! Strings and numbers on their way into markup.

/// The mean advance of a character of figure text, in pixels.
pub(crate) const CHARACTER: f64 = 6.7;

/// Makes `text` safe as element content and as a quoted attribute, in both HTML and XML.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\n' | '\t' | '\r' => escaped.push(' '),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Cuts `text` to about `room` pixels, ending it with an ellipsis if it was longer.
pub(crate) fn shorten(text: &str, room: f64) -> String {
    let fitting = ((room / CHARACTER).round() as usize).max(2);
    if text.chars().count() <= fitting {
        return text.to_owned();
    }
    text.chars().take(fitting - 1).chain(['…']).collect()
}

/// `text` in lines of about `room` pixels, broken after a space or a `_` where there is one. Only
/// what needs more than six lines is cut.
pub(crate) fn wrap(text: &str, room: f64) -> Vec<String> {
    let fitting = ((room / CHARACTER).round() as usize).max(2);
    let (mut lines, mut rest) = (Vec::new(), text);
    while let Some((end, next)) = rest.char_indices().nth(fitting).filter(|_| lines.len() < 5) {
        let after = |mark: char| rest[..end].rfind(mark).map(|at| at + 1);
        let cut = if next == ' ' { end } else { after(' ').or(after('_')).unwrap_or(end) };
        lines.push(rest[..cut].trim_end().to_owned());
        rest = rest[cut..].trim_start();
    }
    lines.extend((!rest.is_empty()).then(|| shorten(rest, room)));
    lines
}

/// The estimated width of the widest of `texts`, in pixels.
pub(crate) fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| text.chars().count()).max().unwrap_or(0) as f64 * CHARACTER
}

/// Swaps the hyphens of a formatted number for minus signs.
pub(crate) fn with_minus(number: &str) -> String {
    number.replace('-', "−")
}

/// A number in at most five characters besides its sign, for a cell of a matrix.
pub(crate) fn brief(value: f64) -> String {
    with_minus(&match value.abs() {
        0.0 => "0".to_owned(),
        size if !(0.005..1e5).contains(&size) => format!("{value:.0e}"),
        size if size >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        size if size >= 10.0 => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    })
}

/// A coordinate, to a tenth of a pixel.
pub(crate) fn pixel(value: f64) -> f64 {
    (value * 10.0).round() / 10.0 + 0.0
}
