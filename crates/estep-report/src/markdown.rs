//! Prose in Markdown, with LaTeX formulas.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use math_core::{LatexToMathML, MathDisplay};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::document::Heading;
use crate::{Document, Figure};

/// What is wrong with some Markdown.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Error {
    /// A formula does not convert.
    Formula {
        /// The formula.
        latex: String,
        /// Why not.
        reason: String,
    },
    /// An image or a reference names a figure that is not there.
    UnknownFigure(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Formula { latex, reason } => write!(f, "in the formula `{latex}`: {reason}"),
            Self::UnknownFigure(name) => write!(f, "there is no figure named `{name}`"),
        }
    }
}

impl std::error::Error for Error {}

impl Document {
    /// Adds prose written in Markdown, which may show any of `figures`. HTML in it stays text.
    ///
    /// | Markdown | gives |
    /// | --- | --- |
    /// | `$x^2$`, `$$x^2$$` | a formula, as MathML |
    /// | `## Title {#anchor}`, `###` | a heading that is listed in the contents |
    /// | `![alt text](name) Caption.` as a paragraph | the figure `name`, numbered, at `#name` |
    /// | `[](#name)` | a link such as "Figure 3" to a figure of this or an earlier call |
    /// | `> text`, `> [!NOTE]` | a box that stands out, and a quiet aside |
    /// | `- [x] claim`, `- [ ] claim` | a ticked and a crossed item |
    ///
    /// After an error the document is as it was.
    ///
    /// ```
    /// # use estep_report::Document;
    /// let mut page = Document::new("Sums");
    /// page.markdown(r"The total is $\sum_k \pi_k = 1$.", &Default::default())?;
    /// assert!(page.html().contains("<math>"));
    /// # Ok::<(), estep_report::Error>(())
    /// ```
    pub fn markdown(
        &mut self,
        text: &str,
        figures: &BTreeMap<String, Figure>,
    ) -> Result<&mut Self, Error> {
        let options = Options::ENABLE_MATH
            | Options::ENABLE_TABLES
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_HEADING_ATTRIBUTES
            | Options::ENABLE_SMART_PUNCTUATION
            | Options::ENABLE_GFM;
        let events: Vec<_> = Parser::new_ext(text, options).collect();
        let mut names: Vec<&str> = self.figures.iter().map(String::as_str).collect();
        for event in &events {
            if let Event::Start(Tag::Image { dest_url, .. }) = event {
                let known = figures.get_key_value(&**dest_url);
                names.push(known.ok_or_else(|| Error::UnknownFigure(dest_url.to_string()))?.0);
            }
        }
        let events = translate(&events, &names)?;
        if !self.css.contains(PROSE_CSS) {
            self.css += PROSE_CSS;
        }
        for block in blocks(&events) {
            self.push_block(block, figures);
        }
        Ok(self)
    }

    /// Embeds a WOFF2 font with a MATH table. Without one, formulas depend on the reader's fonts.
    pub fn math_font(&mut self, woff2: &[u8]) -> &mut Self {
        self.css += &format!(
            "@font-face {{ font-family: \"Embedded Math\"; src: url(data:font/woff2;base64,{}); }}\n",
            BASE64_STANDARD.encode(woff2)
        );
        self
    }

    fn push_block(&mut self, block: &[Event], figures: &BTreeMap<String, Figure>) {
        match block {
            [Event::Start(Tag::Heading { level, id, .. }), text @ .., _] => {
                let numbered = || format!("section-{}", self.headings.len() + 1);
                let anchor = id.as_deref().map_or_else(numbered, str::to_owned);
                let nested = *level > HeadingLevel::H2;
                self.push_heading(Heading { nested, anchor, html: html(text) });
            }
            [_, Event::Start(Tag::Image { dest_url: name, .. }), rest @ .., _] => {
                let mut halves = rest.splitn(2, |event| *event == Event::End(TagEnd::Image));
                let alt: String = halves.next().unwrap_or_default().iter().map(plain).collect();
                let caption = html(halves.next().unwrap_or_default());
                self.push_figure(name.to_string(), &figures[&**name].html(&alt), caption.trim());
            }
            [Event::Start(Tag::Table(_)), ..] => {
                self.body += &format!("<div class=\"scroll\">{}</div>\n", html(block));
            }
            _ => self.body += &html(block),
        }
    }
}

const PROSE_CSS: &str = include_str!("prose.css");

/// Typesets formulas, fills in references to the figures `names`, and turns HTML into text.
fn translate<'a>(events: &[Event<'a>], names: &[&str]) -> Result<Vec<Event<'a>>, Error> {
    let converter = LatexToMathML::default();
    let typeset = |latex: &str, display| match converter.convert_with_local_state(latex, display) {
        Ok(converted) => Ok(converted.mathml),
        Err(error) => Err(Error::Formula { latex: latex.to_owned(), reason: error.to_string() }),
    };
    let markup = |html: String| Event::InlineHtml(html.into());
    let mut translated = Vec::with_capacity(events.len());
    let mut events = events.iter().cloned().peekable();
    while let Some(event) = &events.next() {
        if let (Some(Event::Start(Tag::Link { dest_url, .. })), Event::End(TagEnd::Link)) =
            (translated.last(), event)
        {
            let name = dest_url.trim_start_matches('#');
            let index = names.iter().position(|known| *known == name);
            let index = index.ok_or_else(|| Error::UnknownFigure(name.to_owned()))?;
            translated.push(Event::Text(format!("Figure\u{a0}{}", index + 1).into()));
        }
        translated.push(match event {
            Event::InlineMath(latex) => {
                // Browsers would break the line between a formula and its punctuation.
                let formula = typeset(latex, MathDisplay::Inline)?;
                match events.peek_mut() {
                    Some(Event::Text(text)) if text.starts_with(['.', ',', ':', ';', ')', '?']) => {
                        let html =
                            format!(r#"<span class="unbroken">{formula}{}</span>"#, &text[..1]);
                        *text = text[1..].to_owned().into();
                        markup(html)
                    }
                    _ => markup(formula),
                }
            }
            Event::DisplayMath(latex) => markup(format!(
                r#"<span class="scroll">{}</span>"#,
                typeset(latex, MathDisplay::Block)?
            )),
            Event::TaskListMarker(holds) => {
                let (class, sign) = if *holds { ("holds", '✓') } else { ("fails", '✗') };
                markup(format!(r#"<b class="{class}" role="img" aria-label="{class}">{sign}</b>"#))
            }
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text.clone()),
            other => other.clone(),
        });
    }
    Ok(translated)
}

/// Splits events into top-level blocks.
fn blocks<'a, 'b>(events: &'a [Event<'b>]) -> impl Iterator<Item = &'a [Event<'b>]> {
    let mut depth = 0;
    events.split_inclusive(move |event| {
        depth += i32::from(matches!(event, Event::Start(_)));
        depth -= i32::from(matches!(event, Event::End(_)));
        depth == 0
    })
}

fn html(events: &[Event]) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.iter().cloned());
    html
}

fn plain<'a>(event: &'a Event) -> &'a str {
    match event {
        Event::Text(text) | Event::Code(text) => text,
        Event::SoftBreak => " ",
        _ => "",
    }
}
