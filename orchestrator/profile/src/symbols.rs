//! Names for addresses. One scan of the program's symbol table names them all in a millisecond or
//! two, where a general symboliser would first spend a tenth of a second sorting it or reading
//! debug information.

use std::{
    collections::HashMap,
    ffi::{CStr, OsStr},
    fs::File,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use memmap2::Mmap;
use object::{
    NativeEndian,
    elf::{FileHeader64, SHT_SYMTAB, STT_FUNC},
    read::elf::{FileHeader, Sym},
};

/// The function that each return address lies in. Those without a name are left out.
pub(crate) fn names(addresses: impl Iterator<Item = usize>) -> HashMap<usize, String> {
    let mut addresses: Vec<usize> = addresses.filter(|address| *address > 0).collect();
    addresses.sort_unstable();
    addresses.dedup();
    let mut names = in_program(&addresses).unwrap_or_default();
    for address in addresses {
        if !names.contains_key(&address) {
            names.extend(in_library(address).map(|name| (address, name)));
        }
    }
    names
}

fn in_program(addresses: &[usize]) -> Option<HashMap<usize, String>> {
    // SAFETY: `getauxval` has no preconditions.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
    let library = own_library(entry as usize);
    let path = library.map_or(Path::new("/proc/self/exe"), |(path, _)| path);
    // SAFETY: the process runs from this file, so nothing can write to it and leave that sound.
    let program = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let header = FileHeader64::<NativeEndian>::parse(&program[..]).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, &program[..]).ok()?;
    let table = sections.symbols(endian, &program[..], SHT_SYMTAB).ok()?;
    let shift = match library {
        Some((_, base)) => base,
        None => entry.wrapping_sub(header.e_entry(endian)),
    };

    let mut names = HashMap::new();
    for symbol in table.iter().filter(|symbol| symbol.st_type() == STT_FUNC) {
        let start = symbol.st_value(endian).wrapping_add(shift) as usize;
        // A return address follows its call, so it may lie just past the end.
        let after = &addresses[addresses.partition_point(|address| *address <= start)..];
        let size = symbol.st_size(endian) as usize;
        for address in after.iter().take_while(|address| *address - start <= size) {
            let name = symbol.name(endian, table.strings()).unwrap_or_default();
            names.insert(*address, plain_name(&String::from_utf8_lossy(name)));
        }
    }
    Some(names)
}

/// The file and base address of the library that holds this code, as when Python has loaded it.
/// `None` if it is in the executable, which starts at `entry`.
fn own_library(entry: usize) -> Option<(&'static Path, u64)> {
    let own = look_up(own_library as *const () as usize)?;
    if own.dli_fbase == look_up(entry)?.dli_fbase {
        return None;
    }
    // SAFETY: a library has a name, which lives as long as it does, and this one is running.
    let path = unsafe { CStr::from_ptr(own.dli_fname) }.to_bytes();
    Some((Path::new(OsStr::from_bytes(path)), own.dli_fbase as u64))
}

fn in_library(address: usize) -> Option<String> {
    let name = look_up(address - 1)?.dli_sname;
    if name.is_null() {
        return None;
    }
    // SAFETY: the name lives as long as its library, of which none is ever unloaded.
    Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into())
}

fn look_up(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` does not read from the address.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const _, &mut found) != 0).then_some(found)
    }
}

/// A function's path without hashes, generics, traits and closures: `a::B::run` for `<a::B<T> as
/// C>::run::{{closure}}`.
pub fn plain_name(symbol: &str) -> String {
    let Ok(demangled) = rustc_demangle::try_demangle(symbol) else {
        return symbol.to_owned();
    };
    let full = format!("{demangled:#}").replace("->", "");
    let mut plain = String::new();
    let mut depth = 0_usize;
    // Of a leading `<Type as Trait>`, the type stays.
    let mut kept_depth = usize::from(full.starts_with('<'));
    for (at, character) in full.char_indices() {
        match character {
            '<' => depth += 1,
            '>' => {
                depth = depth.saturating_sub(1);
                kept_depth = kept_depth.min(depth);
            }
            ' ' if depth == 1 && full[at..].starts_with(" as ") => kept_depth = 0,
            _ if depth <= kept_depth => plain.push(character),
            _ => {}
        }
    }
    let path = plain.trim_start_matches('&').trim_start_matches("mut ");
    let mut parts: Vec<&str> = path.split("::").collect();
    parts.retain(|part| !part.is_empty() && !part.starts_with('{'));
    parts.join("::")
}
