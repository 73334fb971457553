//! One HTML page.

use crate::table::unbroken;
use crate::text::escape;
use crate::{Figure, Table};

/// A self-contained HTML page, built from the top down. Figures are numbered as they are added.
#[derive(Debug, Clone, Default)]
pub struct Document {
    title: String,
    pub(crate) body: String,
    /// Rules beyond those that every page has.
    pub(crate) css: String,
    pub(crate) headings: Vec<Heading>,
    /// The anchor of each figure.
    pub(crate) figures: Vec<String>,
    /// Where in `body` the contents go.
    contents_at: Option<usize>,
}

#[derive(Debug, Clone)]
pub(crate) struct Heading {
    pub(crate) nested: bool,
    pub(crate) anchor: String,
    pub(crate) html: String,
}

impl Document {
    /// A page that so far has only its title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// Adds a heading.
    pub fn heading(&mut self, text: &str) -> &mut Self {
        let anchor = format!("section-{}", self.headings.len() + 1);
        self.push_heading(Heading { nested: false, anchor, html: escape(text) });
        self
    }

    /// Adds what `fill` adds under a heading, or no heading if that is nothing.
    pub fn section<T>(&mut self, heading: &str, fill: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.body.len();
        let empty = self.heading(heading).body.len();
        let result = fill(self);
        if self.body.len() == empty {
            self.body.truncate(before);
            self.headings.pop();
        }
        result
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.body += &format!("<p>{}</p>\n", escape(text));
        self
    }

    /// Adds a figure with its number and `caption`. Its alt text names its panels and their axes.
    pub fn figure(&mut self, figure: &Figure, caption: &str) -> &mut Self {
        let anchor = format!("figure-{}", self.figures.len() + 1);
        self.push_figure(anchor, &figure.html(&figure.description()), &escape(caption));
        self
    }

    /// Adds a table.
    pub fn table(&mut self, table: &Table) -> &mut Self {
        self.body += &table.html();
        self
    }

    /// Adds a list of labels, each with its value.
    pub fn facts<'a>(&mut self, facts: impl IntoIterator<Item = [&'a str; 2]>) -> &mut Self {
        let fact = |[label, value]: [&str; 2]| {
            format!("<dt>{}</dt><dd>{}</dd>", escape(label), unbroken(value))
        };
        let list: String = facts.into_iter().map(fact).collect();
        self.body += &format!("<dl class=\"facts\">{list}</dl>\n");
        self
    }

    /// Puts a list of all the page's headings here, or beside the text on a wide screen.
    pub fn contents(&mut self) -> &mut Self {
        self.contents_at = Some(self.body.len());
        self
    }

    /// The page.
    pub fn html(&self) -> String {
        let (opening, rest) = self.body.split_at(self.contents_at.unwrap_or(0));
        let contents = self.contents_at.map(|_| self.contents_html()).unwrap_or_default();
        format!(
            r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{}{}</style>
</head>
<body>
<main>
<h1>{title}</h1>
{opening}{contents}{rest}</main>
</body>
</html>
"#,
            include_str!("page.css"),
            self.css,
            title = escape(&self.title),
        )
    }

    pub(crate) fn push_heading(&mut self, heading: Heading) {
        let (level, anchor) = (if heading.nested { 3 } else { 2 }, escape(&heading.anchor));
        self.body += &format!(
            "<h{level} id=\"{anchor}\"><a href=\"#{anchor}\">{}</a></h{level}>\n",
            heading.html
        );
        self.headings.push(heading);
    }

    pub(crate) fn push_figure(&mut self, anchor: String, panels: &str, caption_html: &str) {
        self.body += &format!(
            "<figure id=\"{}\">{panels}<figcaption><b>Figure {}.</b> {caption_html}</figcaption></figure>\n",
            escape(&anchor),
            self.figures.len() + 1
        );
        self.figures.push(anchor);
    }

    fn contents_html(&self) -> String {
        let mut html = String::from(r#"<nav aria-label="Contents"><ul>"#);
        for Heading { nested, anchor, html: text } in &self.headings {
            let class = if *nested { r#" class="nested""# } else { "" };
            html += &format!(r##"<li{class}><a href="#{}">{text}</a></li>"##, escape(anchor));
        }
        html + "</ul></nav>\n"
    }
}
