//! Whoever carries out admin commands.

use baton_model::admin::{AdminReply, AdminRequest, Entry, EntryKind};
use baton_model::attribute::Settings;
use baton_model::{ReasonCode, Refusal};

pub trait Manager {
    /// [`AdminReply::Refused`] is given as an error.
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal>;
}

impl<F: FnMut(AdminRequest) -> Result<AdminReply, Refusal>> Manager for F {
    fn ask(&mut self, request: AdminRequest) -> Result<AdminReply, Refusal> {
        self(request)
    }
}

/// Sends a request, and gives the contents of the one kind of reply that answers it.
#[macro_export]
macro_rules! ask {
    ($manager:expr, $request:expr, $reply:pat => $contents:expr) => {
        $manager.ask($request).and_then(|reply| match reply {
            $reply => Ok($contents),
            _ => Err(<dyn $crate::Manager>::wrong_reply()),
        })
    };
}

impl dyn Manager + '_ {
    pub fn wrong_reply() -> Refusal {
        Refusal::new(ReasonCode::FORMAT_ERROR, "", "the reply answers another command")
    }

    pub fn entry(&mut self, kind: EntryKind, name: &str) -> Result<Option<Settings>, Refusal> {
        let request = AdminRequest::EntryShow { kind, name: name.to_owned() };
        match ask!(self, request, AdminReply::Entry(entry) => entry.attributes) {
            Err(refusal) if refusal.code == ReasonCode::UNKNOWN_OBJECT_NAME => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn entries(&mut self, kind: EntryKind) -> Result<Vec<Entry>, Refusal> {
        ask!(self, AdminRequest::EntryList { kind }, AdminReply::Entries(entries) => entries)
    }

    pub fn put_entry(
        &mut self,
        kind: EntryKind,
        name: &str,
        attributes: Settings,
    ) -> Result<(), Refusal> {
        let entry = Entry { kind, name: name.to_owned(), attributes };
        self.ask(AdminRequest::EntryPut { entry }).map(drop)
    }

    pub fn delete_entry(&mut self, kind: EntryKind, name: &str) -> Result<(), Refusal> {
        self.ask(AdminRequest::EntryDelete { kind, name: name.to_owned() }).map(drop)
    }

    /// Defines all or nothing. New stores must be made first, and are deleted again on a failure.
    pub fn apply(&mut self, commands: Vec<AdminRequest>) -> Result<(), Refusal> {
        let existing = ask!(self, AdminRequest::StoreList, AdminReply::Stores(all) => all)?;
        let mut made = Vec::new();
        let stores_are_ready = commands.iter().try_for_each(|command| match command {
            AdminRequest::StoreCreate { name, .. }
                if !made.contains(name) && existing.iter().all(|store| store.name != *name) =>
            {
                self.ask(command.clone()).map(|_| made.push(name.clone()))
            }
            _ => Ok(()),
        });
        let applied = stores_are_ready.and_then(|()| self.ask(AdminRequest::Apply { commands }));
        applied.map(drop).map_err(|mut refusal| {
            for name in made {
                if self.ask(AdminRequest::StoreDelete { name: name.clone() }).is_err() {
                    refusal.cause += &format!("; the new store {name} remains");
                }
            }
            refusal
        })
    }
}
