//! The header as a whole: its line of names, and any units or further levels under it.

use super::{
    head::Line,
    header::{HeaderRules, has_repeats, is_bad_value},
    numbered::header_score,
    words::{is_number, is_word},
};

/// The most lines under the names that are taken for part of the header unasked.
const MAX_LEVELS: usize = 3;

pub(super) struct Heading<'a> {
    /// A name for each column, empty where it has none.
    pub(super) names: Vec<String>,
    /// How many of the first columns label the rows.
    pub(super) index: usize,
    /// The lines under the names that belong to the header.
    pub(super) levels: Vec<&'a Line>,
}

impl<'a> Heading<'a> {
    pub(super) fn new(rules: &HeaderRules<'a>, header: &Line) -> Self {
        let row_names = rules.omits_row_names(header).then(String::new);
        let mut names: Vec<_> = row_names.into_iter().chain(header.cells.iter().cloned()).collect();
        names.resize(rules.width, String::new());
        // pandas and readr make up these names when they read an index back.
        let is_unnamed = |name: &&String| {
            matches!(name.as_str(), "" | "#" | "...1") || name.starts_with("Unnamed: ")
        };
        let index = names.iter().take_while(is_unnamed).count().min(rules.width.max(2) - 1);
        let mut heading = Self { names, index, levels: Vec::new() };

        let lines = rules.head.lines.iter().filter(|line| line.number > header.number);
        let under: Vec<_> = lines.take(MAX_LEVELS).take_while(|line| rules.fits(line)).collect();
        for (i, &line) in under.iter().enumerate() {
            if heading.names_the_index(rules, line) {
                heading.index = heading.index.max(line.filled());
                heading.names[..line.filled()].clone_from_slice(&line.cells[..line.filled()]);
                heading.levels.push(line);
                break;
            }
            let has_corner = heading.names[0].is_empty()
                && line.cells[0].is_empty()
                && rules.body.iter().all(|row| !row.cells[0].is_empty());
            // As `year,2019,2020` between `,sales,sales` and `shop,,` in a pivot table.
            let names_index = |next: &&Line| heading.names_the_index(rules, next);
            let completes_names = has_repeats(&heading.names)
                && (under.get(i + 1).is_some_and(names_index) || header_score(rules, line) > 0);
            if !(has_corner || completes_names || is_units(rules, line)) {
                break;
            }
            if has_repeats(&heading.names) {
                // In pandas' `Price,,Close,Close`, the level's name and the empty cells after it
                // are above the index columns.
                let gap = heading.names[1..].iter().take_while(|name| name.is_empty()).count();
                heading.index = if gap > 0 { 1 + gap } else { heading.index };
                let pairs = heading.names.iter_mut().zip(&line.cells).skip(heading.index);
                pairs.filter(|(_, cell)| !cell.is_empty()).for_each(|(name, cell)| {
                    *name = format!("{name}_{cell}");
                });
            }
            heading.levels.push(line);
        }
        heading
    }

    /// Whether a line is the `Date,,,` that pandas writes under two levels of names.
    fn names_the_index(&self, rules: &HeaderRules, line: &Line) -> bool {
        let above = rules.head.lines.iter().take_while(|above| above.number < line.number);
        let names_index = |j: usize| {
            line.cells[j].starts_with(char::is_alphabetic)
                && (rules.text[j] || j < self.index)
                && !rules.recurs(line, j)
        };
        above.filter(|above| above.filled() == rules.width).count() > 1
            && line.filled() < rules.width
            && (0..line.filled()).all(names_index)
    }
}

/// Whether a line has words above numbers, and nothing like a value, a date or a missing code.
fn is_units(rules: &HeaderRules, line: &Line) -> bool {
    let is_value =
        |cell: &String| is_number(cell) || is_bad_value(cell) || cell.starts_with(char::is_numeric);
    let is_unit = |&j: &usize| is_word(&line.cells[j]) && !rules.text[j] && !rules.recurs(line, j);
    rules.numeric() && !line.cells.iter().any(is_value) && rules.used_columns.iter().any(is_unit)
}
