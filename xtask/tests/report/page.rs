//! What every finished page must be like.

use xtask::Report;

use crate::ON_FIXTURES;

/// The parts of the two sheets.
const PARTS: &str = "helsinki-1.1 helsinki-1.2 helsinki-2.1 helsinki-2.2 helsinki-2.3 \
    helsinki-3.1 helsinki-3.2 helsinki-3.3 helsinki-3.4 \
    helsinki-4.1 helsinki-4.2 helsinki-4.3 helsinki-4.4 helsinki-4.5 \
    gatsby-1a gatsby-1b gatsby-1c gatsby-1d gatsby-1e gatsby-1f gatsby-1g gatsby-2a gatsby-2b \
    gatsby-3a gatsby-3b gatsby-3c gatsby-4a gatsby-4b gatsby-4c";

/// Each stretch of `html` between `open` and the next `close`.
fn between<'a>(html: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    html.split(open).skip(1).map(move |rest| rest.split(close).next().unwrap())
}

/// Checks a page of all the questions, and returns its text with single spaces.
pub(crate) fn assert_complete(report: &Report) -> String {
    // A formula that does not convert, or a name with no value, is an error here.
    let page = report.page().unwrap();
    assert_eq!(page.failures, [""; 0]);
    let body = between(&page.html, "<body>", "</body>").next().unwrap();
    assert_eq!(body.matches(r#"class="holds""#).count(), page.checks);

    let sections: Vec<_> = between(body, r#"<h3 id=""#, "<h3").collect();
    let anchors: Vec<_> =
        sections.iter().map(|section| section.split('"').next().unwrap()).collect();
    assert_eq!(anchors, PARTS.split(' ').collect::<Vec<_>>());
    for (anchor, section) in anchors.iter().zip(&sections) {
        assert!(xtask::Question::containing(anchor).is_ok(), "--only does not know {anchor}");
        let after_question = section.split_once("</blockquote>").unwrap().1.trim_start();
        assert!(
            after_question.starts_with("<blockquote>"),
            "{anchor} does not open with its answer"
        );
        let checked = section.contains(r#"class="holds""#);
        assert!(checked || anchor.starts_with("gatsby"), "{anchor} has no check");
    }

    let prose: String =
        body.split("<pre>").map(|part| part.rsplit("</pre>").next().unwrap()).collect();
    for leftover in ["{{", "{%", "$", "\\", "**", "| ", "![", "[!", "[x]", "NaN", "TODO", "<merror"]
    {
        let context =
            prose.split_once(leftover).map(|(_, rest)| rest.chars().take(60).collect::<String>());
        assert_eq!(context, None, "`{leftover}` is left in the page");
    }
    // A number at the start of a line can open a list by accident, and a stray `>` a second box.
    assert_eq!(body.matches("<ol").count(), 1);
    assert!(
        between(body, "<blockquote>", "</blockquote>").all(|answer| !answer.contains("<blockq"))
    );
    for target in between(body, r#"href=""#, r#"""#) {
        let anchor = target.strip_prefix('#').unwrap_or_else(|| panic!("{target} leaves the page"));
        assert_eq!(body.matches(&format!(r#" id="{anchor}""#)).count(), 1, "{anchor}");
    }
    for figure in between(body, "<figure", "</figure>") {
        assert!(between(figure, r#"aria-label=""#, r#"""#).next().unwrap().len() > 20);
        assert!(between(figure, "</b>", "</figcaption>").next().unwrap().len() > 20);
    }
    assert!(!page.html.contains("<script") && !page.html.contains("http"));
    let text: String = between(body, ">", "<").collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_page_on_the_fixtures_is_complete() {
    let body = assert_complete(&ON_FIXTURES);
    for conclusion in [
        "This page shows estep’s fixtures",
        "every one of them beats gzip",
        "The best by BIC is a hidden Markov model",
        "finds the very model that we counted",
        "Such a run has not reached a local maximum",
        "owed to the third state, not to hiding it",
        "which is in line with that",
        "come from another edition",
        "a good model with three states, and the fourth is idle",
        "fresh sequences from those parameters",
        "It does not buy a better prediction",
    ] {
        assert!(body.contains(conclusion), "{conclusion}");
    }
}

#[test]
fn the_listing_that_is_handed_in_compiles_alone() {
    let page = ON_FIXTURES.page().unwrap();
    let listing = between(&page.html, "<pre>", "</pre>").find(|code| code.contains("m_step"));
    let text: String = between(listing.unwrap(), ">", "<").collect();
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")];
    let source = entities.iter().fold(text, |text, (entity, sign)| text.replace(entity, sign));
    assert!(source.contains("fn em("), "{source}");

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("listing.rs");
    std::fs::write(&path, source).unwrap();
    let mut rustc = crate::child::limited("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir"]);
    rustc.arg(folder.path()).arg(path).stderr(std::process::Stdio::piped());
    let output = crate::child::Running::start(&mut rustc).finish();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn every_figure_that_is_written_is_shown() {
    let (page, out) = (ON_FIXTURES.page().unwrap(), tempfile::tempdir().unwrap());
    ON_FIXTURES.write(&page, out.path()).unwrap();
    let mut shown: Vec<_> =
        between(&page.html, r#"<figure id=""#, r#"""#).map(|name| format!("{name}.svg")).collect();
    let files = std::fs::read_dir(out.path().join("figures")).unwrap();
    let mut written: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    shown.sort();
    written.sort();
    assert_eq!(shown, written);
}
