//! Gives a model's next version and its journal the owner and permissions of the model.

use std::fs::{File, Metadata, OpenOptions};
use std::io;

/// Options for writing a file that only its creator can open, until it is given [`copy`]'s permissions.
pub(super) fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Lets those who may use `model` use `file`, and nobody else. With `owner_writes`, its owner may write to it even
/// if the model is read-only.
#[cfg(unix)]
pub(super) fn copy(model: &Metadata, file: &File, owner_writes: bool) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    // Only root can give a file away, and others only to a group that they are in.
    let _ =
        fchown(file, Some(model.uid()), Some(model.gid())).or_else(|_| fchown(file, None, Some(model.gid())));
    let now = file.metadata()?;
    let mut mode = model.mode() & 0o777 | if owner_writes { 0o200 } else { 0 };
    if now.gid() != model.gid() {
        // The members of another group had the rights of everyone else.
        mode = mode & 0o707 | (mode & 0o007) << 3;
    }
    if now.mode() & 0o777 == mode { Ok(()) } else { file.set_permissions(PermissionsExt::from_mode(mode)) }
}

#[cfg(not(unix))]
pub(super) fn copy(model: &Metadata, file: &File, owner_writes: bool) -> io::Result<()> {
    if owner_writes { Ok(()) } else { file.set_permissions(model.permissions()) }
}
