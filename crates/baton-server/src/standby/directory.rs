//! The lease in a shared data directory: `owners/N.lease`, locked by generation N while it lives.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_platform::files::{FileExt, OpenOptionsExt};
use baton_store::disk::OsDisk;
use baton_store::shared::{Claim, last_generation};
use baton_store::{Sighting, StoreError};

use super::lease::{Lease, Title};
use crate::ServerError;
use crate::auth::Authenticator;
use crate::data_dir::DataDir;

/// Notices are padded to this, so that a beat needs no more room on a full disk.
const NOTICE_BYTES: usize = 4096;
/// Given up on a full disk, for a successor's lease, claim and seals.
const RESERVE_FILE: &str = "reserve";
const RESERVE_BYTES: u64 = 256 << 10;

struct DirectoryLease {
    data: PathBuf,
    owners: PathBuf,
    disk: OsDisk,
    journal: PathBuf,
    held: Option<(File, Arc<Claim>)>,
}

/// With `secret`, also reads or makes the administrator's password there.
pub fn open(
    data: &DataDir,
    secret: Option<&Path>,
) -> Result<(Box<dyn Lease>, Option<Authenticator>), ServerError> {
    let (owners, journal) = (data.owners_path(), data.journal_path());
    let disk = OsDisk::durable(&owners).map_err(ServerError::file("create", &owners))?;
    let auth = secret.map(|secret| {
        // Two instances that start at once must not each make one.
        let path = owners.join("secret.lock");
        let open = || OpenOptions::new().create(true).append(true).mode(0o600).open(&path);
        let lock = (!secret.exists()).then(|| open().and_then(|file| file.lock().map(|()| file)));
        let _lock = lock.transpose().map_err(ServerError::file("lock", &path))?;
        Authenticator::administrator(secret, None)
    });
    let lease = DirectoryLease { data: data.path().to_owned(), owners, disk, journal, held: None };
    Ok((Box::new(lease), auth.transpose()?))
}

fn write(file: &File, notice: &str) -> io::Result<()> {
    let width = (file.metadata()?.len() as usize).max(notice.len()).next_multiple_of(NOTICE_BYTES);
    let mut bytes = notice.as_bytes().to_vec();
    bytes.resize(width, b' ');
    file.write_all_at(&bytes, 0)?;
    file.sync_data()
}

impl DirectoryLease {
    fn path(&self, generation: u64) -> PathBuf {
        self.owners.join(format!("{generation}.lease"))
    }

    fn has_room(&self, bytes: u64) -> bool {
        baton_store::Disk::free_bytes(&self.disk).map_or(true, |free| free >= bytes)
    }

    /// Without one it can still serve, so a failure is only tried again.
    fn keep_reserve(&self) {
        let path = self.owners.join(RESERVE_FILE);
        let is_whole = fs::metadata(&path).is_ok_and(|it| it.len() == RESERVE_BYTES);
        if !is_whole && self.has_room(16 * RESERVE_BYTES) {
            drop(fs::write(path, vec![b' '; RESERVE_BYTES as usize]));
        }
    }

    fn generations(&self) -> io::Result<Vec<u64>> {
        let names = baton_store::Disk::list(&self.disk)?;
        Ok(names.iter().filter_map(|name| name.strip_suffix(".lease")?.parse().ok()).collect())
    }

    /// Later than the last lease only if leases have been deleted, or put back from a copy.
    fn journal_generation(&self) -> Result<u64, ServerError> {
        match last_generation(&OsDisk::read_only(&self.journal)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            found => found.map_err(ServerError::file("list", &self.journal)),
        }
    }

    /// Over NFS, it is the opening that shows another host's writes.
    fn read(&self, generation: u64) -> io::Result<Sighting> {
        let (mut file, mut bytes) = (File::open(self.path(generation))?, Vec::new());
        file.read_to_end(&mut bytes)?;
        // It is written only once it is locked, so an empty one's maker may be about to lock it.
        let is_released = !bytes.is_empty()
            && match file.try_lock_shared() {
                Ok(()) => true,
                Err(TryLockError::WouldBlock) => false,
                Err(TryLockError::Error(error)) => return Err(error),
            };
        let notice = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        Ok(Sighting { generation, is_released, notice })
    }
}

impl Lease for DirectoryLease {
    fn place(&self, generation: u64) -> String {
        self.path(generation).display().to_string()
    }

    fn look(&mut self) -> Result<Sighting, ServerError> {
        let mut gone = None;
        loop {
            let all = self.generations().map_err(ServerError::file("list", &self.owners))?;
            let Some(latest) = all.into_iter().max() else {
                let generation = self.journal_generation()?;
                // Another instance may have begun since the listing.
                if self.generations().is_ok_and(|all| !all.is_empty()) {
                    continue;
                }
                return Ok(Sighting { generation, is_released: true, notice: String::new() });
            };
            match self.read(latest) {
                // Its successor may just have removed it.
                Err(_) if gone.replace(latest) != Some(latest) => {}
                read => return read.map_err(ServerError::file("read", &self.path(latest))),
            }
        }
    }

    fn seize(&mut self, last: u64, notice: &str) -> Result<Option<Title>, ServerError> {
        let (generation, path) = (last + 1, self.path(last + 1));
        if !self.has_room(RESERVE_BYTES) {
            drop(fs::remove_file(self.owners.join(RESERVE_FILE)));
        }
        let file = match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            created => created.map_err(ServerError::file("create", &path))?,
        };
        if let Err(error) = file.lock().and_then(|()| write(&file, notice)) {
            // Left empty, it would keep every start waiting for a whole lease.
            drop(fs::remove_file(&path));
            return Err(ServerError::file("write", &path)(error));
        }
        // Two owners must never make files under the same names. The next try counts on from here.
        if self.journal_generation()? >= generation {
            return Ok(None);
        }
        let staked = Claim::stake(&self.disk, generation);
        // The generation may be used again, unless a claim has it.
        if matches!(staked, Err(StoreError::NewerFormat { .. })) {
            drop(fs::remove_file(&path));
        }
        let Some(claim) = staked?.map(Arc::new) else { return Ok(None) };
        for earlier in self.generations().into_iter().flatten().filter(|it| *it < generation) {
            drop(fs::remove_file(self.path(earlier)));
        }
        self.keep_reserve();
        self.held = Some((file, claim.clone()));
        Ok(Some(Title { generation, claim: Some(claim) }))
    }

    fn renew(&mut self, notice: &str) -> Result<bool, ServerError> {
        let (file, claim) = self.held.as_ref().expect("it has been seized");
        if claim.is_lost() {
            return Ok(false);
        }
        write(file, notice).map_err(ServerError::file("write", &self.path(claim.generation())))?;
        self.keep_reserve();
        Ok(true)
    }

    fn why_unshared(&self, generation: u64, path: &str) -> Option<String> {
        let path = self.data.join(path);
        let cause = match last_generation(&OsDisk::read_only(&path)) {
            Ok(found) if found >= generation => return None,
            Ok(_) => "the active instance's files are not there".to_owned(),
            Err(error) => error.to_string(),
        };
        Some(format!("it is in {}, but here: {cause}", path.display()))
    }

    fn release(&mut self) {
        self.held = None;
    }
}
