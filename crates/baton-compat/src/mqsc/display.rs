//! DISPLAY: which rows, and which of their attributes.

use super::answer::{Block, Fault, Outcome};
use super::catalogue::Noun;
use super::catalogue::attribute::{Form, is_among};
use super::interpreter::Interpreter;
use super::objects::Object;
use super::statement::{Statement, value};

/// Attributes whose value is all that is displayed.
const FLAGS: &str = "SHARE|TRIGGER|HARDENBO|SYNCPT|CURRENT";

/// One object's attributes, in the order in which they are displayed.
#[derive(Default)]
pub struct Row {
    cells: Vec<(&'static str, String)>,
    /// So many of the first are displayed unasked.
    heads: usize,
}

impl Row {
    pub fn new<const N: usize>(heads: [(&'static str, &str); N]) -> Self {
        Self { cells: heads.map(|(keyword, it)| (keyword, it.to_owned())).into(), heads: N }
    }

    pub fn with(mut self, keyword: &'static str, value: impl ToString) -> Self {
        self.cells.push((keyword, value.to_string()));
        self
    }

    /// Adds one that is displayed unasked, as all before it are.
    pub fn head(self, keyword: &'static str, value: impl ToString) -> Self {
        Self { heads: self.cells.len() + 1, ..self.with(keyword, value) }
    }

    /// Adds those of `keywords` that it lacks, blank.
    pub fn with_blanks(mut self, keywords: &[&'static str]) -> Self {
        let lacking: Vec<_> = keywords.iter().filter(|it| self.get(it).is_none()).collect();
        self.cells.extend(lacking.into_iter().map(|it| (*it, String::new())));
        self
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.cells.iter().find(|cell| cell.0 == keyword).map(|cell| cell.1.as_str())
    }
}

/// The blocks of the rows that pass the statement's filter. With `is_full`, one that asks for no
/// attribute gets all.
pub fn blocks(rows: Vec<Row>, by: &Statement, message: &str, is_full: bool) -> Vec<Block> {
    let is_asked = |keyword: &str| by.wanted.iter().any(|it| it == keyword);
    let shows_all = is_asked("ALL") || (is_full && by.wanted.is_empty());
    let is_tested = |keyword| by.filter.as_ref().is_some_and(|it| it.keyword == keyword);
    let passes = |row: &Row| {
        by.filter.iter().all(|it| row.get(&it.keyword).is_some_and(|value| it.passes(value)))
    };
    let block = |Row { cells, heads }| {
        let shown = cells.into_iter().enumerate().filter(|(number, (keyword, _))| {
            *number < heads || shows_all || is_asked(keyword) || is_tested(*keyword)
        });
        let attributes = shown.map(|(_, (keyword, value))| match value.as_str() {
            "" => (keyword.to_owned(), " ".to_owned()),
            _ if is_among(FLAGS, keyword) => (value, String::new()),
            _ => (keyword.to_owned(), value),
        });
        Block { message: message.to_owned(), attributes: attributes.collect() }
    };
    rows.into_iter().filter(passes).map(block).collect()
}

pub fn unless_empty(blocks: Vec<Block>, fault: impl FnOnce() -> Fault) -> Outcome {
    if blocks.is_empty() { Err(fault()) } else { Ok(blocks) }
}

fn row(object: &Object) -> Row {
    let (kind, class) = (object.kind, object.kind.noun.class());
    let called = if kind.noun == Noun::Manager { "QMNAME" } else { class.keyword };
    let mut row = match kind.subtype {
        "" => Row::new([(called, &object.name)]),
        subtype => Row::new([(called, &object.name), (class.type_keyword, subtype)]),
    };
    for attribute in kind.attributes() {
        let source = if attribute.is_kept() { &object.values } else { &object.status };
        let shown = value(source, attribute.keyword);
        let is_unset = attribute.is_rare && shown == attribute.default;
        if !is_unset || attribute.form == Form::Status {
            row = row.with(attribute.keyword, shown);
        }
    }
    row.cells[row.heads..].sort_by_key(|cell| cell.0);
    row
}

impl Interpreter<'_> {
    pub(super) fn display(&mut self, noun: Noun, statement: &Statement) -> Outcome {
        let (name, class) = (statement.name.as_str(), noun.class());
        let is_generic = name.ends_with('*');
        let objects = match is_generic || noun == Noun::Channel {
            true => self.list(noun, name)?,
            false => Vec::from_iter(self.find(noun, name)?),
        };
        let is_meant = |object: &&Object| {
            statement.object == class.keyword || statement.object == object.kind.subtype
        };
        let is_selected = |row: &Row| {
            statement.options.iter().all(|(keyword, wanted)| {
                let is_type = keyword == "TYPE" && noun == Noun::Channel;
                let keyword = if is_type { "CHLTYPE" } else { keyword };
                is_among("ALL|USER", wanted)
                    || is_among("CMDSCOPE|QSGDISP|CHLDISP", keyword)
                    || row.get(keyword).is_some_and(|it| super::filter::is_named(wanted, it))
            })
        };
        let rows = objects.iter().filter(is_meant).map(row).filter(is_selected).collect();
        let found = blocks(rows, statement, class.displayed, !is_generic);
        unless_empty(found, || Fault::not_found(name))
    }
}
