//! `mqclient.ini`, of which only the `CHANNELS` stanza says where a queue manager is.

use baton_model::Refusal;

use crate::channel::unquoted;
use crate::{Channel, fault};

const KEYS: [&str; 3] =
    ["ServerConnectionParms", "ChannelDefinitionDirectory", "ChannelDefinitionFile"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientIni {
    pub channel: Option<Channel>,
    pub table_directory: Option<String>,
    pub table_file: Option<String>,
}

impl ClientIni {
    pub fn parse(file: &str, text: &str) -> Result<Self, Refusal> {
        let at = |line: usize, cause: String| fault(&format!("{file}:{line}"), cause);
        let mut values = [None::<(usize, &str)>; KEYS.len()];
        let mut stanza = None;
        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with(['#', ';', '*']) {
                continue;
            } else if let Some(name) = heading(line) {
                stanza = Some(name);
                continue;
            }
            let is_in_channels = stanza.is_some_and(|it| it.eq_ignore_ascii_case("CHANNELS"));
            let Some((key, value)) = line.split_once('=') else {
                match is_in_channels {
                    true => return Err(at(number, "expected Key=Value, or `Stanza:`".to_owned())),
                    false => continue,
                }
            };
            let value = unquoted(without_comment(value));
            let known = KEYS.iter().position(|known| known.eq_ignore_ascii_case(key.trim()));
            let Some(index) = known.filter(|_| !value.is_empty()) else { continue };
            let key = KEYS[index];
            match values[index] {
                _ if !is_in_channels => {
                    return Err(at(number, format!("{key} belongs under `CHANNELS:`")));
                }
                Some((first, other)) if other != value => {
                    return Err(at(number, format!("{key} has another value on line {first}")));
                }
                _ => values[index] = Some((number, value)),
            }
        }
        let [channel, directory, file] = values;
        let channel = channel.map(|(line, text)| Channel::parse(text).map_err(|why| at(line, why)));
        Ok(Self {
            channel: channel.transpose()?,
            table_directory: directory.map(|(_, text)| text.to_owned()),
            table_file: file.map(|(_, text)| text.to_owned()),
        })
    }
}

/// `[Stanza]` is not IBM's form, but people write it.
fn heading(line: &str) -> Option<&str> {
    let line = without_comment(line).trim_end();
    let name = line.strip_suffix(':').or_else(|| line.strip_prefix('[')?.strip_suffix(']'));
    name.filter(|name| !name.contains('=')).map(str::trim)
}

fn without_comment(text: &str) -> &str {
    let mut marks = text.match_indices(['#', ';']).map(|(at, _)| at);
    marks.find(|at| text[..*at].ends_with([' ', '\t'])).map_or(text, |at| &text[..at])
}
