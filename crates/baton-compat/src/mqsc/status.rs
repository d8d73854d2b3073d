//! DISPLAY of what is going on: queues, channels, connections, listeners and services.

use baton_model::admin::{
    AdminReply, AdminRequest, ConnectionStatus, EntryKind, QueueType, RunState,
};
use baton_model::clock::wall_clock;
use baton_model::gateway::{GatewayState, GatewayStatus};
use baton_model::{ReasonCode, Timestamp};
use time::OffsetDateTime;

use super::answer::{Fault, Outcome};
use super::catalogue::Noun;
use super::display::{Row, blocks, unless_empty};
use super::filter::is_named;
use super::grammar::displayable;
use super::interpreter::Interpreter;
use super::objects::Object;
use super::objects::channels::read_gateway;
use super::objects::senders::is_held;
use super::statement::Statement;
use crate::ask;

/// The host of `host:port`.
pub fn host_of(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |it| it.0).trim_matches(['[', ']'])
}

fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "YES" } else { "NO" }
}

fn ago(millis: u64) -> Timestamp {
    wall_clock().saturating_sub(millis)
}

/// In UTC.
pub fn date_and_time(at: Timestamp) -> [String; 2] {
    let at = OffsetDateTime::from_unix_timestamp((at / 1000) as i64);
    let at = at.unwrap_or(OffsetDateTime::UNIX_EPOCH);
    let (hour, minute, second) = at.to_hms();
    [at.date().to_string(), format!("{hour:02}.{minute:02}.{second:02}")]
}

impl Row {
    fn with_time(self, keywords: [&'static str; 2], at: Timestamp) -> Self {
        keywords.into_iter().zip(date_and_time(at)).fold(self, |row, it| row.with(it.0, it.1))
    }

    fn with_client(self, ConnectionStatus { peer, .. }: &ConnectionStatus) -> Self {
        (self.with("APPLTAG", &peer.client_id).with("APPLDESC", &peer.product))
            .with("APPLTYPE", "USER")
            .with("CHANNEL", &peer.channel)
            .with("CONNAME", host_of(&peer.address))
            .with("USERID", &peer.user)
    }
}

fn client_row(connection: &ConnectionStatus) -> Row {
    let peer = &connection.peer;
    let heads =
        [("CHANNEL", &*peer.channel), ("CHLTYPE", "SVRCONN"), ("CONNAME", host_of(&peer.address))];
    (Row::new(heads).head("CURRENT", "CURRENT").head("STATUS", "RUNNING"))
        .with_time(["CHSTADA", "CHSTATI"], ago(connection.age_ms))
        .with("MCAUSER", &peer.user)
        .with("RAPPLTAG", &peer.client_id)
        .with("RPRODUCT", &peer.product)
        .with("SSLPEER", peer.login.subject.as_deref().unwrap_or_default())
}

fn gateway_row(channel: &Object, status: &GatewayStatus) -> Row {
    let state = match status.state {
        GatewayState::Connecting => "BINDING".to_owned(),
        state => state.to_string().to_uppercase(),
    };
    let count = |what: &str| status.counts.get(what).copied().unwrap_or(0);
    let (sequence, in_doubt) = (status.sequence.unwrap_or(0), status.in_doubt.unwrap_or(0));
    let mut row = (Row::new([("CHANNEL", &channel.name), ("CHLTYPE", channel.kind.subtype)]))
        .head("CONNAME", channel.get("CONNAME"))
        .head("CURRENT", "CURRENT")
        .head("RQMNAME", status.partner.as_deref().unwrap_or_default())
        .head("STATUS", state);
    if !channel.get("XMITQ").is_empty() {
        row = row.head("XMITQ", channel.get("XMITQ")).with("XQMSGSA", status.backlog);
    }
    (row.with_time(["CHSTADA", "CHSTATI"], status.since))
        .with("CURMSGS", in_doubt)
        .with("CURSEQNO", sequence.saturating_add(in_doubt))
        .with("INDOUBT", yes_or_no(in_doubt > 0))
        .with("LSTSEQNO", sequence)
        .with("MSGS", count("sent") + count("received"))
}

impl Interpreter<'_> {
    pub fn connections(&mut self) -> Outcome<Vec<ConnectionStatus>> {
        Ok(ask!(self.manager, AdminRequest::ConnectionList, AdminReply::Connections(it) => it)?)
    }

    pub(super) fn display_status(&mut self, statement: &Statement) -> Outcome {
        let (name, object) = (statement.name.as_str(), statement.object.as_str());
        let (rows, message) = match object {
            "QSTATUS" => (self.queue_rows(statement)?, "AMQ8450I: Display queue status details."),
            "CHSTATUS" => {
                (self.channel_rows(statement)?, "AMQ8417I: Display Channel Status details.")
            }
            "CONN" => (self.connection_rows(statement)?, "AMQ8276I: Display Connection details."),
            "LSSTATUS" => (
                self.entry_rows(Noun::Listener, name)?,
                "AMQ8631I: Display listener status details.",
            ),
            "SVSTATUS" => {
                (self.entry_rows(Noun::Service, name)?, "AMQ8632I: Display service status details.")
            }
            _ => (self.manager_rows()?, "AMQ8705I: Display Queue Manager Status Details."),
        };
        // What is asked for by name is answered, even if it is not measured.
        let mut asked = displayable(object);
        asked.retain(|keyword| statement.wanted.iter().any(|it| it == keyword));
        let rows = rows.into_iter().map(|row| row.with_blanks(&asked)).collect();
        let is_full = !name.ends_with('*') && !["CHSTATUS", "QMSTATUS"].contains(&object);
        let missing = |message| {
            Fault::new(message, ReasonCode::UNKNOWN_OBJECT_NAME, name, "it has no status")
        };
        unless_empty(blocks(rows, statement, message, is_full), || match object {
            "CHSTATUS" => missing("AMQ8420I: Channel Status not found."),
            "CONN" => missing("AMQ8461E: Connection identifier not found."),
            "QSTATUS" if statement.option("TYPE") == "HANDLE" => {
                missing("AMQ8565E: Queue Status not found.")
            }
            _ => Fault::not_found(name),
        })
    }

    fn queue_rows(&mut self, statement: &Statement) -> Outcome<Vec<Row>> {
        let mut queues = self.queue_statuses(&statement.name)?;
        queues.retain(|it| it.attributes.kind == QueueType::Local);
        let mut rows = Vec::new();
        if statement.option("TYPE") != "HANDLE" {
            rows.extend(queues.iter().map(|it| {
                (Row::new([("QUEUE", &it.name), ("TYPE", "QUEUE")]))
                    .head("CURDEPTH", it.depth + it.uncommitted_puts)
                    .with("IPPROCS", it.input_handles)
                    .with("OPPROCS", it.output_handles)
                    .with(
                        "UNCOM",
                        Some(it.held + it.uncommitted_puts)
                            .filter(|it| *it > 0)
                            .map_or("NO".into(), |it| it.to_string()),
                    )
            }));
        } else if statement.option("OPENTYPE") != "OUTPUT" {
            let connections = self.connections()?;
            for queue in &queues {
                let input = if queue.attributes.share { "SHARED" } else { "EXCL" };
                for reader in connections.iter().filter(|it| it.consuming.contains(&queue.name)) {
                    let row = Row::new([("QUEUE", &queue.name), ("TYPE", "HANDLE")]);
                    rows.push(row.with_client(reader).with("INPUT", input));
                }
            }
        }
        Ok(rows)
    }

    fn channel_rows(&mut self, statement: &Statement) -> Outcome<Vec<Row>> {
        let mut rows: Vec<_> = self.connections()?.iter().map(client_row).collect();
        for stopped in self.client_statuses()?.iter().filter(|it| it.channel.stopped) {
            let row =
                Row::new([("CHANNEL", &stopped.name), ("CHLTYPE", "SVRCONN"), ("CONNAME", "")]);
            rows.push(row.head("CURRENT", "CURRENT").head("STATUS", "STOPPED"));
        }
        let mut extras = self.extras(EntryKind::ChannelExtras)?;
        for status in self.gateway_statuses()? {
            let kept = extras.remove(&status.name).unwrap_or_default();
            if status.state != GatewayState::Inactive && !is_held(&kept, &status) {
                rows.extend(read_gateway(&status, kept).map(|it| gateway_row(&it, &status)));
            }
        }
        let selectors = ["CHLTYPE", "CONNAME", "XMITQ"].map(|it| (it, statement.option(it)));
        rows.retain(|row| {
            let is_so = |(keyword, wanted): &(&str, &str)| {
                ["", "ALL"].contains(wanted)
                    || row.get(keyword).is_some_and(|it| is_named(wanted, it))
            };
            row.get("CHANNEL").is_some_and(|it| is_named(&statement.name, it))
                && selectors.iter().all(is_so)
        });
        rows.sort_by(|a, b| a.get("CHANNEL").cmp(&b.get("CHANNEL")));
        Ok(rows)
    }

    fn connection_rows(&mut self, statement: &Statement) -> Outcome<Vec<Row>> {
        let (view, mut rows) = (statement.option("TYPE"), Vec::new());
        for connection in self.connections()? {
            let id = format!("{:016X}", connection.id);
            if !is_named(&statement.name, &id) {
                continue;
            }
            let handles = connection.consuming.iter().filter(|_| !["", "CONN"].contains(&view));
            let mut opened: Vec<_> = handles.map(Some).collect();
            opened.extend((opened.is_empty() && view != "HANDLE").then_some(None));
            for queue in opened {
                let shown = match view {
                    "" => "CONN",
                    "ALL" => "*",
                    view => view,
                };
                let mut row = Row::new([("CONN", &id), ("TYPE", shown)]).with_client(&connection);
                let unit = connection.units_of_work.first();
                row = row.with("UOWSTATE", if unit.is_some() { "ACTIVE" } else { "NONE" });
                row = unit
                    .into_iter()
                    .fold(row, |row, it| row.with_time(["UOWSTDA", "UOWSTTI"], ago(it.age_ms)));
                rows.push(
                    queue
                        .into_iter()
                        .fold(row, |row, it| row.with("OBJNAME", it).with("OBJTYPE", "QUEUE")),
                );
            }
        }
        Ok(rows)
    }

    fn entry_rows(&mut self, noun: Noun, generic: &str) -> Outcome<Vec<Row>> {
        let (keyword, mut rows) = (noun.class().keyword, Vec::new());
        for state in self.running(noun)?.iter().filter(|it| is_named(generic, &it.name)) {
            let Some(mut object) = self.find(noun, &state.name)? else { continue };
            if let Some((address, (_, port))) =
                state.address.as_ref().and_then(|it| Some((it, it.rsplit_once(':')?)))
            {
                object.set("IPADDR", host_of(address));
                object.set("PORT", port);
            }
            let row = (Row::new([(keyword, &state.name), ("STATUS", "RUNNING")]))
                .head("PID", state.pid.map(|it| it.to_string()).unwrap_or_default())
                .with_time(["STARTDA", "STARTTI"], state.since);
            let row =
                object.kind.type_parameter().into_iter().fold(row, |row, it| row.with(it.0, it.1));
            let kept = object.kind.attributes().filter(|it| it.is_kept());
            rows.push(kept.fold(row, |row, it| row.with(it.keyword, object.get(it.keyword))));
        }
        Ok(rows)
    }

    fn manager_rows(&mut self) -> Outcome<Vec<Row>> {
        let status = ask!(self.manager, AdminRequest::Status, AdminReply::Status(it) => it)?;
        let state = if status.state == RunState::Running { "RUNNING" } else { "QUIESCING" };
        let row = Row::new([("QMNAME", &status.name), ("STATUS", state)]);
        Ok(vec![
            row.with("CONNS", status.connections)
                .with_time(["STARTDA", "STARTTI"], ago(status.uptime_ms)),
        ])
    }
}
