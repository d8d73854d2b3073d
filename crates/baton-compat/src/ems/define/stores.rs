//! Stores. EMS's own files and databases are never touched.

use baton_model::admin::{AdminReply, AdminRequest, EntryKind};
use baton_model::attribute::{Settings, StoreMode};

use super::{Answer, Definer, exists, found, invalid};
use crate::ems::definition::Object;
use crate::{Verdict, ask};

const WITH_EFFECT: [&str; 6] = [
    "mode",
    "file_minimum",
    "file_truncate",
    "mstore_truncate",
    "scan_iter_interval",
    "scan_target_interval",
];
const WITHOUT_EFFECT: [&str; 4] =
    ["file_crc", "file_destination_defrag", "processor_id", "dbstore_driver_username"];
const SECRET: [&str; 2] = ["dbstore_driver_url", "dbstore_driver_password"];

impl Definer<'_> {
    pub(super) fn create_store(&mut self, store: &Object) -> Answer {
        let name = &store.name;
        let request = AdminRequest::StoreShow { name: name.clone() };
        let old = found(ask!(self.manager, request, AdminReply::Store(it) => it.attributes))?;
        if old.is_some() && !self.is_import {
            return Err(exists(store.noun, name));
        }
        let value = |key: &str| old.as_ref().and_then(|old| old.get(key)).map(String::as_str);
        let (is_system, is_database) = (name.starts_with('$'), value("type") == Some("dbstore"));
        self.check_store_type(store, is_database)?;
        let (mut attributes, mut kept) = (Settings::new(), Settings::new());
        for property in store.properties.iter().filter(|it| !it.text().is_empty()) {
            let (key, text) = (property.key(), property.text());
            match key.as_str() {
                "type" => {}
                "mode" if is_system => {
                    let wrong = |why| invalid(format!("mode: {why}"));
                    let mode = text.parse::<StoreMode>().map_err(wrong)?.to_string();
                    if value("mode") != Some(&mode) {
                        let text = "only $sys.nonfailsafe of the $sys stores is asynchronous, whatever their `mode`";
                        self.note(Verdict::Differs, name, text);
                    }
                }
                "file" => {
                    let text = "a store's `file` is neither read nor written: the store is in the \
                                data directory, and EMS's messages are not in it";
                    self.note(Verdict::Differs, name, text);
                    kept.insert(key, property.text().to_owned());
                }
                key if SECRET.contains(&key) => {}
                key if WITH_EFFECT.contains(&key) && !is_system && !is_database => {
                    attributes.insert(key.to_owned(), text.to_owned());
                }
                key if WITH_EFFECT.contains(&key) || WITHOUT_EFFECT.contains(&key) => {
                    self.set_aside(store, property, &mut kept);
                }
                _ => return Err(invalid(format!("Invalid store parameter '{key:.64}'"))),
            }
        }
        if !is_system {
            if store.get("mode").is_none() && old.is_none() {
                self.note(Verdict::Differs, name, "a store without a `mode` is synchronous");
            }
            self.send(AdminRequest::StoreCreate { name: name.clone(), attributes })?;
        } else if old.is_none() {
            return Err(invalid(format!("Invalid store name '{name:.64}'")));
        }
        self.keep(EntryKind::StoreExtras, name, kept)
    }

    fn check_store_type(&mut self, store: &Object, is_database: bool) -> Answer {
        match store.get("type").unwrap_or("file").to_ascii_lowercase().as_str() {
            "file" | "mstore" => {}
            "dbstore" | "as" | "ftl" if is_database => {}
            "dbstore" | "as" | "ftl" => {
                let text = "EMS's database, grid or FTL is not used, and the store is in files; \
                            for PostgreSQL, run `baton store create NAME type=dbstore url=…` beforehand";
                self.note(Verdict::Differs, &store.name, text);
            }
            other => return Err(invalid(format!("type: invalid store type '{other:.64}'"))),
        }
        Ok(())
    }
}
