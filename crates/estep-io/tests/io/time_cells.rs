//! Times that are kept as numbers are those that their text gives.

use estep_model::cells::Texts;
use estep_model::time::{Hints, TimeCells, Times};

/// Every 31 hours of January to March, with one `{Y}`, `{m}`, `{d}` and `{H}` for each field. Those
/// in `[]` have no leading zeros.
fn column(pattern: &str) -> Vec<String> {
    let days = [(1, 31), (2, 29), (3, 31)].into_iter();
    let days: Vec<_> =
        days.flat_map(|(month, last)| (1..=last).map(move |day| (month, day))).collect();
    let cell = |hours: usize| {
        let (month, day) = days[hours / 24];
        let fields = [("Y", 2024), ("m", month), ("d", day), ("H", hours % 24)];
        fields.into_iter().fold(pattern.to_owned(), |cell, (name, value)| {
            cell.replace(&format!("{{{name}}}"), &format!("{value:02}"))
                .replace(&format!("[{name}]"), &value.to_string())
        })
    };
    (0..24 * days.len()).step_by(31).map(cell).collect()
}

/// Checks them against [`Times::parse`], and says whether they were kept as numbers.
fn agree(cells: &[String]) -> bool {
    let mut gathered = TimeCells::default();
    cells.iter().for_each(|cell| gathered.push(cell));
    let (found, texts) = gathered.parse(Hints::default());
    let wanted = Times::parse(&Texts::from_iter(cells), Hints::default());
    let [found, wanted] = [found, wanted].map(|times| {
        let times = times.map_err(|error| error.to_string())?.ok_or("labels".to_owned())?;
        let each = (0..times.rows()).map(|row| times.get(row).map(|time| (time, times.text(time))));
        Ok::<_, String>((Vec::from_iter(each), times.format().map(str::to_owned)))
    });
    assert_eq!(found, wanted, "{cells:?}");
    let written: Vec<String> = match &texts {
        Some(texts) => texts.iter().map(str::to_owned).collect(),
        None => found.unwrap().0.into_iter().filter_map(|time| time?.1).collect(),
    };
    assert_eq!(written, cells);
    texts.is_none()
}

#[test]
fn dates_in_digits_are_kept_as_numbers_unless_a_cell_differs() {
    for pattern in [
        "{Y}-{m}-{d}",
        "{Y}-{m}-{d}T{H}:05:59.250+01:00",
        "{Y}/[m]/[d]",
        "{m}/{d}/{Y} {H}:59",
        "[m]/[d]/{Y} [H]:07",
        "{d}.{m}.{Y} [H]:00:30",
        "[d]/{m}/{Y}",
        "17{m}{d}{H}0099",
    ] {
        let cells = column(pattern);
        assert!(agree(&cells), "{pattern}");
        for row in [31, cells.len() - 1] {
            for at in 0..cells[row].len() {
                for other in ["", "0", "3"] {
                    let mut changed = cells.clone();
                    changed[row].replace_range(at..=at, other);
                    agree(&changed);
                }
            }
        }
    }
}

#[test]
fn dates_with_two_readings_stay_text() {
    assert!(!agree(&column("{m}/{d}/{Y}")[..8]));
}
