//! Writes one `.npy` file of the whole grid from several processes: compute ranks or servers.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use fatnode::AnyResult;
use fatnode::mpi::collective::SystemOperation;
use fatnode::mpi::topology::SimpleCommunicator;
use fatnode::mpi::traits::*;

/// No page is larger than this.
const PAGE: usize = 64 << 10;
const NO_MORE: usize = i32::MAX as usize;

/// Consecutive rows of the grid.
pub struct Rows<'a> {
    pub first: usize,
    pub values: &'a [f64],
}

/// On NFS, two nodes that write to one page at once can undo each other's bytes. So a piece that
/// starts in the middle of a page has a later turn than all pieces before it in that page.
struct Piece<'a> {
    turn: usize,
    offset: usize,
    bytes: &'a [u8],
}

/// Collective. The file gets its name only when all of it is on disk.
pub fn write(comm: &SimpleCommunicator, dir: &Path, step: u64, size: usize, blocks: &[Rows]) -> AnyResult<()> {
    let path = dir.join(format!("temperature-{step:06}.npy"));
    let partial = path.with_extension("npy.partial");
    let (header, row_bytes) = (header(size), size * size_of::<f64>());
    let mut pieces = Vec::new();
    for rows in blocks {
        let (offset, bytes) = (header.len() + rows.first * row_bytes, bytemuck::cast_slice(rows.values));
        let (head, rest) = bytes.split_at(bytes.len().min(offset.next_multiple_of(PAGE) - offset));
        pieces.push(Piece { turn: 1 + offset % PAGE / row_bytes, offset, bytes: head });
        pieces.push(Piece { turn: 0, offset: offset + head.len(), bytes: rest });
    }
    pieces.retain(|piece| !piece.bytes.is_empty());

    let once = |action: &dyn Fn() -> io::Result<()>| together(comm, if comm.rank() == 0 { action() } else { Ok(()) });
    let written = once(&|| fs::create_dir_all(dir).and_then(|()| fs::write(&partial, &header)))
        .and_then(|()| write_in_turns(comm, &partial, &pieces))
        .and_then(|()| once(&|| fs::rename(&partial, &path).and_then(|()| File::open(dir)?.sync_all())));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

fn write_in_turns(comm: &SimpleCommunicator, path: &Path, pieces: &[Piece]) -> io::Result<()> {
    let mut turn = 0;
    while turn != NO_MORE {
        let due: Vec<_> = pieces.iter().filter(|piece| piece.turn == turn).collect();
        together(comm, if due.is_empty() { Ok(()) } else { write_durably(path, &due) })?;
        let next = pieces.iter().map(|piece| piece.turn).filter(|&later| later > turn).min();
        comm.all_reduce_into(&next.unwrap_or(NO_MORE), &mut turn, SystemOperation::min());
    }
    Ok(())
}

fn write_durably(path: &Path, pieces: &[&Piece]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    pieces.iter().try_for_each(|piece| file.write_all_at(piece.bytes, piece.offset as u64))?;
    // Some file systems admit only here that they are full.
    file.sync_data()
}

/// Fails on all processes if it has failed on any, so that none goes on alone.
fn together(comm: &SimpleCommunicator, outcome: io::Result<()>) -> io::Result<()> {
    const EIO: i32 = 5;
    let mut errno = 0i32;
    comm.all_reduce_into(
        &outcome.map_or_else(|error| error.raw_os_error().unwrap_or(EIO), |()| 0),
        &mut errno,
        SystemOperation::max(),
    );
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

/// Format version 1.0, padded to 128 bytes.
fn header(size: usize) -> Vec<u8> {
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let text =
        format!("{:117}\n", format!("{{'descr': '{order}f8', 'fortran_order': False, 'shape': ({size}, {size}), }}"));
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}
