//! Messages that stay short however many groups they are about.

use crate::text::quoted;

/// The groups that a message names before it counts the rest.
const NAMED_GROUPS: usize = 5;

/// The first few `names`, and the number of the rest.
pub(super) fn listed(mut names: impl Iterator<Item = impl AsRef<str>>) -> String {
    let first = names.by_ref().take(NAMED_GROUPS).map(|name| quoted(name.as_ref()));
    let first = Vec::from_iter(first).join(", ");
    match names.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}

/// One short text from what is said of any number of groups, each given with its name. Groups of
/// which the same is said are named together.
pub fn about_groups<'a>(remarks: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let (mut alike, mut rest) = (Vec::<(&str, Vec<&str>)>::new(), 0);
    for (name, remark) in remarks {
        match alike.iter().position(|known| known.0 == remark) {
            Some(place) => alike[place].1.push(name),
            None if alike.len() < NAMED_GROUPS => alike.push((remark, vec![name])),
            None => rest += 1,
        }
    }
    let each = alike.iter().map(|(remark, names)| format!("{} ({remark})", listed(names.iter())));
    each.chain((rest > 0).then(|| format!("and {rest} more"))).reduce(|a, b| format!("{a}; {b}"))
}
