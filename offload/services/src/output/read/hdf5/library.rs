//! The few calls of libhdf5 that reading needs, behind safe types.

use std::ffi::{CStr, CString, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use fatnode_offload_core::AnyResult;
use hdf5_metno_sys::h5::{H5open, hsize_t};
use hdf5_metno_sys::h5e::{H5E_DEFAULT, H5E_direction_t, H5E_error2_t, H5Eget_auto2, H5Eset_auto2, H5Ewalk2};
use hdf5_metno_sys::h5i::{H5Idec_ref, hid_t};
use hdf5_metno_sys::h5p::{H5P_CLS_FILE_ACCESS, H5P_DEFAULT, H5Pcreate, H5Pset_file_locking};
use hdf5_metno_sys::h5t::*;
use hdf5_metno_sys::{LOCK, h5a, h5d, h5f, h5s};

use crate::array::ElementType;

/// Makes a call under the library's lock, and gives its own words for a failure instead of printing them.
fn call<T: Into<i64> + Copy>(call: impl FnOnce() -> T) -> AnyResult<T> {
    unsafe extern "C" fn keep_first(_: c_uint, error: *const H5E_error2_t, words: *mut c_void) -> i32 {
        // SAFETY: the library passes a record with a text, and the pointer that it was given.
        unsafe { *words.cast::<String>() = CStr::from_ptr((*error).desc).to_string_lossy().into_owned() };
        1
    }
    let _alone = LOCK.lock();
    let (mut printer, mut context, mut words) = (None, null_mut(), String::new());
    // SAFETY: all pointers outlast their calls. The program's own printer is put back.
    unsafe {
        H5open();
        H5Eget_auto2(H5E_DEFAULT, &raw mut printer, &raw mut context);
        H5Eset_auto2(H5E_DEFAULT, None, null_mut());
        let result = call();
        if result.into() < 0 {
            H5Ewalk2(H5E_DEFAULT, H5E_direction_t::H5E_WALK_UPWARD, Some(keep_first), (&raw mut words).cast());
        }
        H5Eset_auto2(H5E_DEFAULT, printer, context);
        if result.into() < 0 { Err(words.into()) } else { Ok(result) }
    }
}

/// For calls whose arguments are live handles, and pointers that outlast them.
macro_rules! checked {
    ($call:expr) => {
        // SAFETY: as above. Each use that passes a buffer has made it large enough.
        call(|| unsafe { $call })
    };
}

struct Handle(hid_t);

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = checked!(H5Idec_ref(self.0));
    }
}

pub struct File(Handle);
pub struct Dataset(Handle);

/// Where in an array in memory a block goes.
pub struct Window {
    pub shape: Vec<usize>,
    pub start: Vec<usize>,
}

impl Window {
    pub fn all(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), start: vec![0; shape.len()] }
    }
}

impl File {
    pub fn open(path: &Path) -> AnyResult<Self> {
        // The system's words for a missing file are clearer than the library's.
        std::fs::File::open(path)?;
        let (path, access) =
            (CString::new(path.as_os_str().as_bytes())?, Handle(checked!(H5Pcreate(*H5P_CLS_FILE_ACCESS))?));
        // Thousands of readers would otherwise need locks that cluster file systems may lack.
        checked!(H5Pset_file_locking(access.0, 0, 1))?;
        Ok(Self(Handle(checked!(h5f::H5Fopen(path.as_ptr(), h5f::H5F_ACC_RDONLY, access.0))?)))
    }

    pub fn dataset(&self, name: &str) -> AnyResult<Dataset> {
        let name = CString::new(name)?;
        Ok(Dataset(Handle(checked!(h5d::H5Dopen2(self.0.0, name.as_ptr(), H5P_DEFAULT))?)))
    }
}

impl Dataset {
    pub fn shape(&self) -> AnyResult<Vec<usize>> {
        let (space, mut shape) = (Handle(checked!(h5d::H5Dget_space(self.0.0))?), [0; h5s::H5S_MAX_RANK as usize]);
        if checked!(h5s::H5Sget_simple_extent_type(space.0) as i32)? == h5s::H5S_class_t::H5S_NULL as i32 {
            return Err("it has no values".into());
        }
        let axes = checked!(h5s::H5Sget_simple_extent_dims(space.0, shape.as_mut_ptr(), null_mut()))?;
        Ok(shape[..axes as usize].iter().map(|&length| length as usize).collect())
    }

    pub fn element(&self) -> AnyResult<ElementType> {
        let stored = Handle(checked!(h5d::H5Dget_type(self.0.0))?);
        let native = Handle(checked!(H5Tget_native_type(stored.0, H5T_direction_t::H5T_DIR_ASCEND))?);
        for &element in ElementType::ALL {
            let known = native_type(element)?;
            if checked!(H5Tequal(native.0, known.0))? > 0 {
                return Ok(element);
            }
        }
        Err("its elements are not plain numbers".into())
    }

    /// An attribute that holds text of a fixed length.
    pub fn text(&self, name: &str) -> AnyResult<Option<String>> {
        let name = CString::new(name)?;
        if checked!(h5a::H5Aexists(self.0.0, name.as_ptr()))? == 0 {
            return Ok(None);
        }
        let attribute = Handle(checked!(h5a::H5Aopen(self.0.0, name.as_ptr(), H5P_DEFAULT))?);
        let kind = Handle(checked!(h5a::H5Aget_type(attribute.0))?);
        if checked!(H5Tget_class(kind.0) as i32)? != H5T_class_t::H5T_STRING as i32
            || checked!(H5Tis_variable_str(kind.0))? > 0
        {
            return Ok(None);
        }
        let mut text = vec![0u8; checked!(h5a::H5Aget_storage_size(attribute.0) as i64)? as usize];
        checked!(h5a::H5Aread(attribute.0, kind.0, text.as_mut_ptr().cast()))?;
        Ok(Some(String::from_utf8(text)?.trim_end_matches('\0').to_owned()))
    }

    /// Reads the block of `count` at `start` to its place in `into`.
    pub fn read(
        &self,
        element: ElementType,
        start: &[usize],
        count: &[usize],
        memory: &Window,
        into: &mut [u8],
    ) -> AnyResult<()> {
        if count.contains(&0) {
            return Ok(());
        }
        assert_eq!(into.len(), memory.shape.iter().product::<usize>() * element.size());
        assert!([start.len(), memory.shape.len(), memory.start.len(), self.shape()?.len()] == [count.len(); 4]);
        let [start, count, shape, inside] = [start, count, &memory.shape, &memory.start]
            .map(|lengths| lengths.iter().map(|&length| length as hsize_t).collect::<Vec<_>>());
        let (kind, stored) = (native_type(element)?, Handle(checked!(h5d::H5Dget_space(self.0.0))?));
        let memory = Handle(checked!(h5s::H5Screate_simple(shape.len() as i32, shape.as_ptr(), null()))?);
        for (space, start) in [(&stored, start), (&memory, inside)].into_iter().filter(|_| !count.is_empty()) {
            let set = h5s::H5S_seloper_t::H5S_SELECT_SET;
            checked!(h5s::H5Sselect_hyperslab(space.0, set, start.as_ptr(), null(), count.as_ptr(), null()))?;
        }
        checked!(h5d::H5Dread(self.0.0, kind.0, memory.0, stored.0, H5P_DEFAULT, into.as_mut_ptr().cast())).map(drop)
    }
}

fn native_type(element: ElementType) -> AnyResult<Handle> {
    let component = match element.component() {
        ElementType::I8 => H5T_NATIVE_INT8,
        ElementType::I16 => H5T_NATIVE_INT16,
        ElementType::I32 => H5T_NATIVE_INT32,
        ElementType::I64 => H5T_NATIVE_INT64,
        ElementType::U8 => H5T_NATIVE_UINT8,
        ElementType::U16 => H5T_NATIVE_UINT16,
        ElementType::U32 => H5T_NATIVE_UINT32,
        ElementType::U64 => H5T_NATIVE_UINT64,
        ElementType::F32 | ElementType::C64 => H5T_NATIVE_FLOAT,
        ElementType::F64 | ElementType::C128 => H5T_NATIVE_DOUBLE,
    };
    if element.kind() != 'c' {
        return Ok(Handle(checked!(H5Tcopy(*component))?));
    }
    let complex = Handle(checked!(H5Tcreate(H5T_class_t::H5T_COMPOUND, element.size()))?);
    for (name, offset) in [(c"r", 0), (c"i", element.size() / 2)] {
        checked!(H5Tinsert(complex.0, name.as_ptr(), offset, *component))?;
    }
    Ok(complex)
}
