use std::collections::BTreeMap;

use estep_report::{Document, Error, Figure, Pixels};

fn page(text: &str) -> Result<String, Error> {
    let figure = Figure::new().with(Pixels::new([1.0], 1));
    let figures = BTreeMap::from(["a", "b"].map(|name| (name.to_owned(), figure.clone())));
    Ok(Document::new("Title").contents().markdown(text, &figures)?.html())
}

#[test]
fn figures_are_numbered_captioned_and_referred_to() {
    let html = page("See [](#a).\n\n![One](b) First.\n\n![Two\ndots](a) With $x$.").unwrap();
    assert!(html.contains("<a href=\"#a\">Figure\u{a0}2</a>"));
    assert!(
        html.contains(r#"<figure id="a"><div class="panels" role="img" aria-label="Two dots">"#)
    );
    assert!(
        html.contains(r#"2.</b> With <span class="unbroken"><math><mi>x</mi></math>.</span><"#)
    );
}

#[test]
fn headings_reach_the_contents() {
    let html = page("## Sums {#sums}\n\n### Proof {#proof}").unwrap();
    assert!(html.contains(r##"<li class="nested"><a href="#proof">Proof</a></li>"##));
    assert!(html.contains(r#"<h2 id="sums">"#));
}

#[test]
fn html_stays_text() {
    assert!(!page("<script>x</script>\n\nand <script> inline").unwrap().contains("<script"));
}

#[test]
fn mistakes_are_named() {
    assert!(page(r"$\nosuch x$").unwrap_err().to_string().contains(r"\nosuch x"));
    assert_eq!(page("![Alt](c) Caption."), Err(Error::UnknownFigure("c".into())));
    assert_eq!(page("See [](#a)."), Err(Error::UnknownFigure("a".into())));
}
