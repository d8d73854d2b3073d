//! A command whose syntax is right. No queue manager is needed to tell.

use baton_model::attribute::Settings;
use baton_model::name::closest;

use super::answer::{BAD_NAME, Fault, Outcome, SYNTAX, TOO_LONG};
use super::catalogue::attribute::{Attribute, Mistake, is_among};
use super::catalogue::{Kind, Noun};
use super::filter::Filter;
use super::grammar::{self, EXTENDED, Name, Production, SCOPES, UNSUPPORTED};
use super::words::{self, Word};

/// DISPLAY takes these beside the attributes. Each asks for all, unless it only picks a view.
const GROUPS: &str = "ALL|MONITOR|SYSTEM|EVENT|CHINIT|CLUSTER|PUBSUB|SUMMARY";
const VIEWS: &str = "SAVED|SHORT|CLUSINFO";

#[derive(Default)]
pub struct Statement {
    pub verb: String,
    pub object: String,
    pub name: String,
    /// What DEFINE or ALTER is about.
    pub kind: Option<&'static Kind>,
    /// The attributes that it gives that object.
    pub values: Settings,
    pub options: Settings,
    /// The attributes that DISPLAY asks for.
    pub wanted: Vec<String>,
    pub filter: Option<Filter>,
}

/// Empty if it is absent.
pub fn value<'a>(settings: &'a Settings, key: &str) -> &'a str {
    settings.get(key).map_or("", String::as_str)
}

fn unknown(word: &str, what: &str, known: &[&str]) -> Mistake {
    if let Some(c) = word.chars().find(|c| !c.is_ascii_graphic()) {
        let cause = format!(
            "{word:.64} is not {what}; it has U+{:04X}, and a keyword has only ASCII letters and digits",
            u32::from(c)
        );
        return (SYNTAX, cause);
    }
    let hint = match closest(word, known.iter().copied()) {
        _ if word.starts_with(['#', '*', '/']) => "a comment needs `*` in column 1".to_owned(),
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("expected one of {}", known.join(", ")),
    };
    (SYNTAX, format!("{word:.64} is not {what}; {hint}"))
}

/// Whether MQ would take the name.
pub fn check_name(kind: &Kind, name: &str) -> Result<(), Mistake> {
    // A uniform cluster's receiver is named with inserts such as +QMNAME+.
    let has_inserts = kind.subtype == "CLUSRCVR" && name.contains('+');
    let is_valid = |c: char| c.is_ascii_alphanumeric() || "._/%".contains(c);
    let most = kind.noun.class().longest_name;
    if has_inserts || kind.noun == Noun::Sub {
        Ok(())
    } else if name.chars().count() > most {
        Err((TOO_LONG, format!("a name has at most {most} characters, unless {EXTENDED} is given")))
    } else if let Some(c) = name.chars().find(|c| !is_valid(*c)) {
        Err((BAD_NAME, format!("a name cannot have {c:?}, unless {EXTENDED} is given")))
    } else {
        Ok(())
    }
}

impl Statement {
    pub fn parse(text: &str) -> Outcome<Self> {
        let words = words::split(text)?;
        let at = |end: usize| {
            move |(message, cause): Mistake| Fault::syntax(message, &text[..end], cause)
        };
        let verb = words.first().map_or("", |word| grammar::in_full(&word.keyword));
        let object = words.get(1).map_or("", |word| grammar::in_full(&word.keyword));
        let mut statement = Self { verb: verb.into(), object: object.into(), ..Self::default() };
        if UNSUPPORTED.iter().any(|it| it.0 == verb && is_among(it.1, object)) {
            return Ok(statement);
        }
        let end_of = |number: usize| words.get(number).map_or(text.len(), |word| word.end);
        let objects = grammar::objects_of(verb);
        if objects.is_empty() || words[0].items.is_some() {
            return Err(at(end_of(0))(unknown(verb, "a command", &grammar::verbs())));
        }
        let production = grammar::find(verb, object).ok_or_else(|| {
            at(end_of(1))(unknown(object, &format!("an object of {verb}"), &objects))
        })?;
        statement.take_name(production, &words[1]).map_err(at(end_of(1)))?;
        let parameters = &words[2..];
        if matches!(verb, "DEFINE" | "ALTER") {
            statement.kind = Some(kind_in(object, parameters).map_err(at(text.len()))?);
        }
        let is_extended = parameters.iter().any(|word| word.keyword == EXTENDED);
        if let Some(kind) = statement.kind.filter(|_| verb == "DEFINE" && !is_extended) {
            check_name(kind, &statement.name).map_err(at(end_of(1)))?;
        }
        for word in parameters {
            statement.take(production, word, is_extended).map_err(at(word.end))?;
        }
        statement.check_complete().map_err(|cause| Fault::syntax(SYNTAX, text, cause))?;
        Ok(statement)
    }

    pub fn option(&self, keyword: &str) -> &str {
        value(&self.options, keyword)
    }

    /// Whether a flag is given, and not with `NO`.
    pub fn has(&self, flag: &str) -> bool {
        self.option(flag) == flag
    }

    pub fn ignores_state(&self) -> bool {
        self.option("IGNSTATE") == "YES"
    }

    fn take_name(&mut self, production: &Production, word: &Word) -> Result<(), Mistake> {
        let object = &self.object;
        match (production.name, word.items.as_deref()) {
            (Name::None | Name::Optional, None) => return Ok(()),
            (Name::None, Some(_)) => return Err((SYNTAX, format!("{object} takes no name"))),
            (_, Some([name])) if !name.is_empty() => self.name.clone_from(name),
            _ => return Err((SYNTAX, format!("{object} needs one name, in parentheses"))),
        }
        let stem = self.name.strip_suffix('*').unwrap_or(&self.name);
        let may_be_pattern = is_among("CHLAUTH|TOPIC|SUB", object);
        match self.verb == "DISPLAY" && stem.contains('*') && !may_be_pattern {
            true => Err((BAD_NAME, "a generic name has one `*`, at its end".to_owned())),
            false => Ok(()),
        }
    }

    fn take(&mut self, of: &Production, word: &Word, is_extended: bool) -> Result<(), Mistake> {
        let (keyword, given) = (word.keyword.as_str(), word.items.as_deref());
        match given {
            None if self.verb == "DISPLAY" => return self.take_wanted(keyword),
            Some(items) if self.verb == "DISPLAY" && keyword == "WHERE" => {
                let filter = Filter::parse(items, &grammar::displayable(&self.object))?;
                let earlier = self.filter.replace(filter);
                return earlier.map_or(Ok(()), |_| Err((SYNTAX, "WHERE is given twice".into())));
            }
            _ => {}
        }
        let own = || self.kind.into_iter().flat_map(Kind::attributes);
        let options = || of.options.iter().chain(SCOPES);
        let is_it = |attribute: &&Attribute| attribute.is_called(keyword);
        let (attribute, is_own) = match (own().find(is_it), options().find(is_it)) {
            (Some(attribute), _) => (attribute, true),
            (None, Some(option)) => (option, false),
            _ if self.kind.and_then(Kind::type_parameter).is_some_and(|it| it.0 == keyword) => {
                return Ok(());
            }
            _ => {
                let known: Vec<_> = own().chain(options()).map(|it| it.keyword).collect();
                let subtype = self.kind.and_then(Kind::type_parameter).map_or("", |it| it.1);
                let what = format!("a parameter of {} {} {subtype}", self.verb, self.object);
                return Err(unknown(keyword, what.trim_end(), &known));
            }
        };
        let read = attribute.read(keyword, given)?;
        if !is_extended {
            attribute.check_size(&read)?;
        }
        let taken = if is_own { &mut self.values } else { &mut self.options };
        match taken.insert(attribute.keyword.to_owned(), read) {
            Some(_) => Err((SYNTAX, format!("{} is given twice", attribute.keyword))),
            None => Ok(()),
        }
    }

    fn take_wanted(&mut self, keyword: &str) -> Result<(), Mistake> {
        let known = grammar::displayable(&self.object);
        match if keyword == "TARGQ" { "TARGET" } else { keyword } {
            keyword if known.contains(&keyword) => self.wanted.push(keyword.to_owned()),
            group if is_among(GROUPS, group) => self.wanted.push("ALL".to_owned()),
            view if is_among(VIEWS, view) => {}
            other => return Err(unknown(other, &format!("shown by {}", self.object), &known)),
        }
        Ok(())
    }

    fn check_complete(&self) -> Result<(), String> {
        let needed: &[&str] = match (self.verb.as_str(), self.object.as_str()) {
            ("RESOLVE", _) => &["ACTION"],
            ("SET", "CHLAUTH") => &["TYPE"],
            ("SET" | "DELETE", "AUTHREC") if self.option("OBJTYPE") == "QMGR" => {
                &["GROUP|PRINCIPAL"]
            }
            ("SET" | "DELETE", "AUTHREC") => &["OBJTYPE", "PROFILE", "GROUP|PRINCIPAL"],
            _ => &[],
        };
        let is_given = |any: &&&str| any.split('|').any(|it| !self.option(it).is_empty());
        let missing = needed.iter().find(|it| !is_given(it));
        missing.map_or(Ok(()), |it| Err(format!("{} is needed", it.replace('|', " or "))))
    }
}

fn kind_in(object: &str, parameters: &[Word]) -> Result<&'static Kind, Mistake> {
    let noun = Noun::of(object).expect("the grammar defines only what the catalogue has");
    if let Some(kind) = noun.kind(object).or_else(|| noun.kind("")) {
        return Ok(kind);
    }
    let keyword = noun.class().type_keyword;
    let given: Vec<_> = parameters.iter().filter(|word| word.keyword == keyword).collect();
    let subtype = match given[..] {
        [word] => word.items.as_deref().unwrap_or_default().join(" ").to_ascii_uppercase(),
        _ => String::new(),
    };
    noun.kind(&subtype).ok_or_else(|| {
        let subtypes: Vec<_> = noun.kinds().map(|kind| kind.subtype).collect();
        (SYNTAX, format!("{keyword} is needed once, as one of {}", subtypes.join(", ")))
    })
}
