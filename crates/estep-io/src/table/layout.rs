//! What the first lines of a file say about the rest.

use estep_model::cells::{is_missing, truth};

use super::{
    Cells, Options, Separator,
    alphabet::Alphabet,
    head::{Head, Line, MISSING},
    header::{HeaderRules, has_repeats},
    levels::Heading,
    lines::Lines,
    notes::Notes,
    numbered::{HEADER_SCORE, header_score},
    record::{Kind, Record},
    words::{has_decimal_comma, is_number, is_text, is_word},
};
use crate::error::{Place, Result};

/// How much text is searched for a second occurrence of the first row's symbols.
const RECURRENCE_BYTES: usize = 16 << 20;

pub(super) struct Layout {
    pub(super) separator: Separator,
    pub(super) decimal_commas: bool,
    /// The cells in a row, empty columns at its end aside.
    pub(super) width: usize,
    /// A name for each column, empty where it has none.
    pub(super) header: Option<Vec<String>>,
    /// How many of the first columns label the rows.
    pub(super) index: usize,
    /// Whether the first row is taken for a header only because its cells do not occur again as
    /// symbols.
    pub(super) header_is_guessed: bool,
    /// For each column of text in numeric data, the line and text of a cell.
    pub(super) text: Vec<Option<(usize, String)>>,
    /// For each column, whether its first rows have truth values and nothing else.
    pub(super) truths: Vec<bool>,
    /// For each column, whether its first rows have no value at all.
    pub(super) blanks: Vec<bool>,
    /// The last line above the rows.
    pub(super) top: usize,
    /// The line from which `--skip` counts.
    pub(super) header_end: usize,
}

impl Layout {
    /// One column and, unless the caller says so, no header.
    pub(super) fn characters(options: &Options) -> Self {
        let header_end = usize::from(options.header == Some(true));
        Self {
            separator: Separator::None,
            decimal_commas: false,
            width: 1,
            header: None,
            index: 0,
            header_is_guessed: false,
            text: vec![None],
            truths: vec![false],
            blanks: vec![false],
            top: header_end.saturating_add(options.skip),
            header_end,
        }
    }

    pub(super) fn infer(
        lines: &mut Lines,
        options: &Options,
        alphabets: &[Alphabet],
        live: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let mut head = Head::read(lines, options, live.then_some(alphabets))?;
        let file = lines.file.clone();
        if let Some(error) = head.error.take() {
            return Err(error);
        }
        if head.lines.is_empty() {
            return Err(Place::file(&file).error("there are no rows"));
        }
        let rules = HeaderRules::new(&head, options, alphabets, width(&head, options));
        let mut notes = Notes { file, warnings };

        let first_row = head.lines.iter().find(|line| match options.header {
            None if rules.numeric() => rules.is_row(line),
            _ => rules.fits(line) || rules.is_row(line),
        });
        let mut header = (options.header != Some(false)).then(|| rules.header()).flatten();
        let mut header_is_guessed = false;
        if let Some(line) = header.filter(|line| is_guess(&rules, line)) {
            header_is_guessed = live || !recurs_later(lines, head.separator, line)?;
            header = header.filter(|_| header_is_guessed);
        }
        if options.header != Some(false) && header.is_none_or(|line| !is_sure(&rules, line)) {
            let after = header.map_or(0, |line| line.number);
            let line = head.lines.iter().find(|line| line.number > after && rules.is_row(line));
            match line.map_or(0, |line| header_score(&rules, line)) {
                HEADER_SCORE.. => (header, header_is_guessed) = (line, false),
                _ if header.is_some() => {}
                _ if options.header == Some(true) => header = line.or(first_row),
                0 => {}
                _ => notes.add(line, "read as a row; if it names the columns, add --header yes"),
            }
        }

        let start = header.or(first_row).map_or(0, |line| line.number);
        let titles: Vec<_> =
            head.lines.iter().filter(|line| line.number < start && line.filled() > 0).collect();
        notes.titles(&titles, header);
        let heading = header.map(|line| Heading::new(&rules, line));
        let header_end = header.map_or(0, |line| line.last);
        let skipped = header_end.saturating_add(options.skip);
        let top = match (header, &heading) {
            (Some(line), Some(heading)) => {
                notes.header(&rules, line);
                if has_repeats(&heading.names) && heading.levels.is_empty() && options.skip == 0 {
                    let what = "read as a whole header, though names repeat; if the next line is part of it, add --skip 1";
                    notes.add(Some(line), what);
                }
                let unasked = heading.levels.iter().filter(|line| line.number > skipped);
                unasked.for_each(|line| notes.add(Some(line), "skipped as part of the header"));
                heading.levels.last().unwrap_or(&line).last
            }
            _ => {
                let title = titles.last().filter(|line| line.number > skipped);
                notes.no_header(&rules, title.copied(), first_row)?;
                titles.last().map_or(0, |_| start - 1)
            }
        };

        let rows = || head.lines.iter().filter(|line| line.number > top);
        let first_word = |j: usize| {
            let cells = rows().filter(|row| row.number > skipped);
            let mut cells = cells.filter_map(|row| Some((row.number, row.cells.get(j)?)));
            cells.find(|(_, cell)| is_word(cell)).map(|(line, cell)| (line, cell.clone()))
        };
        let cells = |j: usize| {
            let cells =
                rows().filter(|row| row.number > skipped).filter_map(move |row| row.cells.get(j));
            cells.filter(|cell| !is_missing(cell))
        };
        // A column with no numbers holds symbols, even if its words are too rare to occur in the
        // second half of the head.
        let has_words = |j| options.cells == Cells::Mixed && !cells(j).any(|cell| is_number(cell));
        let has_truths = |j| cells(j).count() > 0 && cells(j).all(|cell| truth(cell).is_some());
        let is_commented = options.header.is_none()
            && head.comment.len() == rules.width
            && rules.has_wanted_names(&head.comment);
        Ok(Self {
            separator: head.separator,
            decimal_commas: rows().flat_map(|line| &line.cells).any(|cell| has_decimal_comma(cell))
                || head.doubtful_commas
                || head.separator == Separator::Semicolon,
            width: rules.width,
            index: heading.as_ref().map_or(0, |heading| heading.index),
            header: heading
                .map(|heading| heading.names)
                .or(is_commented.then(|| head.comment.clone())),
            header_is_guessed,
            text: (0..rules.width)
                .map(|j| (rules.text[j] || has_words(j)).then(|| first_word(j)).flatten())
                .collect(),
            truths: (0..rules.width)
                .map(|j| options.cells == Cells::Mixed && has_truths(j))
                .collect(),
            blanks: (0..rules.width).map(|j| cells(j).next().is_none()).collect(),
            top: top.max(skipped),
            header_end,
        })
    }
}

/// Whether the only sign that this line is a header is that its cells do not occur again as
/// symbols.
fn is_guess(rules: &HeaderRules, header: &Line) -> bool {
    !rules.numeric()
        && rules.options.header.is_none()
        && rules.fits(header)
        && !rules.has_wanted_names(&header.cells)
}

/// Whether a line is certainly the header, and cannot be a title above a header of numbers.
fn is_sure(rules: &HeaderRules, header: &Line) -> bool {
    rules.names_all(header)
        || !rules.fits(header)
        || has_repeats(&header.cells)
        || rules.has_wanted_names(&header.cells)
}

fn width(head: &Head, options: &Options) -> usize {
    let filled = head.agreeing().map(Line::filled).max().unwrap_or(head.usual);
    // A last column may be empty so far and still be one that the model needs.
    let needed = options.schema.as_ref().map_or(0, |schema| {
        schema.columns + (schema.input_columns - schema.covariates).max(schema.covariates)
    });
    let headless = head.agreeing().all(|line| !line.cells.iter().any(|cell| is_text(cell)));
    if headless && head.separator != Separator::Tabs {
        filled.max(needed.min(head.usual))
    } else {
        filled
    }
}

/// Whether each cell of a line occurs again in its column.
fn recurs_later(lines: &mut Lines, separator: Separator, line: &Line) -> Result<bool> {
    let mut unseen: Vec<usize> = (0..line.filled()).filter(|&j| line.cells[j] != MISSING).collect();
    let mut record = Record::new(separator);
    lines.rewind();
    while lines.number < line.last && lines.advance()? {}
    // A quick first test: the text of a real header seldom occurs anywhere else in the file.
    let ahead = lines.ahead(RECURRENCE_BYTES)?;
    if unseen
        .iter()
        .map(|&j| &line.cells[j])
        .any(|cell| !cell.contains('"') && !ahead.contains(cell))
    {
        return Ok(false);
    }
    while !unseen.is_empty() && lines.taken() < RECURRENCE_BYTES {
        let Some(kind) = record.read(lines)? else { break };
        if kind == Kind::Cells {
            unseen
                .retain(|&j| j >= record.len() || record.cell(lines.current(), j) != line.cells[j]);
        }
    }
    Ok(unseen.is_empty())
}
