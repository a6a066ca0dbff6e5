//! The HTML page. The template escapes all text; only our own SVG, style and script go in as they are.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use super::figure::Figure;
use super::plot::Drawing;
use super::scale::shorten;
use crate::export::{Heading, Table};
use crate::record::Provenance;
use crate::verdict::Status;

/// The page may load nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// The longest name or cell, and the longest sentence, in characters. With the limits on rows and
/// panels, they bound the size of a page.
const MAX_CELL: usize = 80;
const MAX_SENTENCE: usize = 2000;
const MAX_SENTENCES: usize = 40;

/// The most values of one config key that are shown.
const MAX_VALUES: usize = 200;

/// All that a page says beside its figures.
#[derive(Clone, Debug, Default)]
pub(super) struct Page {
    pub name: String,
    /// What was done, in one line.
    pub headline: String,
    /// The outcome, and what it means.
    pub verdict: Option<(Status, String)>,
    /// The reasons and warnings.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
    /// The tables before the figures, each with its title.
    pub tables: Vec<(String, Table)>,
    /// The tables after them.
    pub details: Vec<(String, Table)>,
    /// The command that makes the result again, and a sentence that leads to it.
    pub recipe: Option<(String, Vec<String>)>,
    /// Each config's title and settings.
    pub configs: Vec<(String, Value)>,
    pub timing: String,
    pub provenance: Option<Provenance>,
}

impl Page {
    pub fn html(&self, figures: &[Figure]) -> String {
        let name = shorten(&self.name, MAX_CELL);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="generator" content="gibbsbench";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    link rel="icon" href="data:,";
                    title { (name) " · gibbsbench" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header {
                        h1 { (name) }
                        p.muted { (shorten(&self.headline, MAX_SENTENCE)) }
                    }
                    main {
                        (self.outcome())
                        @for (title, rows) in &self.tables { (table(title, rows)) }
                        @if !self.notes.is_empty() { (list(&self.notes)) }
                        @if figures.len() > 2 {
                            nav aria-label="Figures" {
                                @for figure in figures { a href={ "#" (figure.id) } { (figure.title) } }
                            }
                        }
                        @for shown in figures { (figure(shown)) }
                        @for (title, rows) in &self.details { (table(title, rows)) }
                        (self.reproduction())
                    }
                    footer.muted {
                        p { (self.timing) }
                        @if let Some(made) = &self.provenance {
                            p { "gibbsbench " (made.version) " (" (made.build) ") on " (made.cpu) "." }
                        }
                    }
                    script { (PreEscaped(include_str!("player.js"))) }
                }
            }
        };
        page.into_string()
    }

    fn outcome(&self) -> Markup {
        html! {
            @if let Some((status, meaning)) = &self.verdict {
                section class={ "outcome " (status) } {
                    p { strong { (status) } " " (shorten(meaning, MAX_SENTENCE)) }
                    @if !self.reasons.is_empty() { (list(&self.reasons)) }
                }
            } @else if !self.reasons.is_empty() {
                section.outcome.inconclusive { p { strong { "warnings" } } (list(&self.reasons)) }
            }
        }
    }

    fn reproduction(&self) -> Markup {
        html! {
            @if let Some((lead, words)) = &self.recipe {
                section {
                    h2 { "Reproducing it" }
                    p { (lead) }
                    @let quoted = words.iter().map(|word| shlex::try_quote(word).unwrap_or_default());
                    pre { (shorten(&quoted.collect::<Vec<_>>().join(" "), MAX_SENTENCE)) }
                    @for (title, config) in self.configs.iter().take(MAX_SENTENCES) {
                        h3 { (shorten(title, MAX_CELL)) }
                        pre { (toml::to_string(&abridged(config)).unwrap_or_default()) }
                    }
                }
            }
        }
    }
}

/// A command that has no spaces within its words.
pub(super) fn words(command: &str) -> Vec<String> {
    command.split(' ').map(String::from).collect()
}

fn list(sentences: &[String]) -> Markup {
    html! {
        ul {
            @for sentence in sentences.iter().take(MAX_SENTENCES) { li { (shorten(sentence, MAX_SENTENCE)) } }
            @if sentences.len() > MAX_SENTENCES { li { "The rest are in record.json." } }
        }
    }
}

fn table(title: &str, table: &Table) -> Markup {
    let is_exact = |column: usize| table.header.get(column).is_some_and(Heading::is_beside);
    html! {
        section {
            h2 { (title) }
            div.scroll tabindex="0" {
                table {
                    thead { tr {
                        @for (k, title) in table.titles().iter().enumerate() {
                            th.exact[is_exact(k)] scope="col" { (shorten(title, MAX_CELL)) }
                        }
                    } }
                    tbody {
                        @for row in &table.rows { tr {
                            @for (k, cell) in row.iter().enumerate() {
                                td.exact[is_exact(k)] { (shorten(cell, MAX_CELL)) }
                            }
                        } }
                    }
                }
            }
            @if let Some(caption) = &table.caption { p.muted { (caption) } }
        }
    }
}

fn figure(figure: &Figure) -> Markup {
    html! {
        figure id=(figure.id) {
            figcaption {
                h2 { (figure.title) }
                p { (figure.caption) }
            }
            ul.legend {
                @for mark in figure.legend() {
                    li { (PreEscaped(Drawing::swatch(mark).svg())) (shorten(&mark.label, MAX_CELL)) }
                }
            }
            div.panels {
                @for (k, panel) in figure.panels.iter().enumerate() {
                    div role="img" aria-label={ (figure.title) ": " (shorten(&panel.title, MAX_CELL)) } {
                        (PreEscaped(Drawing::panel(figure, panel, &format!("{}-clip-{k}", figure.id)).svg()))
                    }
                }
            }
            @if let Some(moves) = figure.moves() {
                div.player hidden {
                    button type="button" { "Play" }
                    input type="range" min="0" max=(moves) value=(moves) aria-label="Move";
                    output {}
                }
            }
        }
    }
}

/// A config with each long list, such as a table of data, replaced by a pointer to the whole.
fn abridged(value: &Value) -> Value {
    fn size(value: &Value) -> usize {
        value.as_array().map_or(1, |items| items.iter().take(MAX_VALUES + 1).map(size).sum())
    }
    match value {
        Value::Object(table) if table.len() <= MAX_SENTENCES => {
            let given = table.iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| (shorten(key, MAX_CELL), abridged(value))).collect()
        }
        Value::Array(items) if size(value) <= MAX_VALUES => items.iter().map(abridged).collect(),
        Value::Object(_) | Value::Array(_) => "too long to show here; see record.json".into(),
        Value::String(text) => shorten(text, MAX_CELL).into(),
        _ => value.clone(),
    }
}
