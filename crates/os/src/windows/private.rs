//! Makes files and folders that only this user and the system can open, whatever their parent allows.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSecurityDescriptorToStringSecurityDescriptorW, ConvertSidToStringSidW,
    ConvertStringSecurityDescriptorToSecurityDescriptorW, GetNamedSecurityInfoW, SDDL_REVISION_1,
    SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::handle::{self, check, wide};

/// One that exists is left as it is.
pub fn create_file(path: &Path) -> io::Result<()> {
    let shared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: `create` gives valid pointers, and the handle is new.
    create(path, "", |name, attributes| unsafe {
        handle::owned(CreateFileW(name, 0, shared, attributes, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, null_mut()))
            .map(drop)
    })
}

/// What any program puts into it is private too.
pub fn create_folder(path: &Path) -> io::Result<()> {
    // SAFETY: `create` gives valid pointers.
    create(path, "OICI", |name, attributes| check(unsafe { CreateDirectoryW(name, attributes) }))
}

fn create(
    path: &Path,
    inheritance: &str,
    call: impl FnOnce(*const u16, &SECURITY_ATTRIBUTES) -> io::Result<()>,
) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    // In this form it may be longer than 260 characters.
    let path = std::path::absolute(path)?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    let name = wide(folder.canonicalize()?.join(name));
    let rules = wide(format!("D:P(A;{inheritance};FA;;;{})(A;{inheritance};FA;;;SY)", user()?));
    let mut attributes =
        SECURITY_ATTRIBUTES { nLength: size_of::<SECURITY_ATTRIBUTES>() as u32, ..Default::default() };
    let descriptor = &mut attributes.lpSecurityDescriptor;
    // SAFETY: the rules end in a zero, and the other pointer is to a pointer.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            descriptor,
            null_mut(),
        )
    })?;
    let created = call(name.as_ptr(), &attributes);
    // SAFETY: it was allocated above, and is not used again.
    unsafe { LocalFree(attributes.lpSecurityDescriptor) };
    created.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// The user's security identifier. A file's owner would not do: under "Run as administrator" that is a group.
fn user() -> io::Result<String> {
    // Room for a `TOKEN_USER` and the longest identifier, aligned for the first.
    let (mut token, mut buffer, mut text) = (null_mut(), [0u64; 16], null_mut());
    // SAFETY: each call fills in what the next one reads. The text ends in a zero, and is freed once it is copied.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, size, user) = (handle::owned(token)?, size_of_val(&buffer) as u32, buffer.as_mut_ptr());
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, user.cast(), size, &mut 0))?;
        check(ConvertSidToStringSidW((*user.cast::<TOKEN_USER>()).User.Sid, &mut text))?;
        Ok(taken(text))
    }
}

pub fn is_private(path: &Path) -> io::Result<bool> {
    let (name, part, mut descriptor, mut text) =
        (wide(path), DACL_SECURITY_INFORMATION, null_mut(), null_mut());
    // SAFETY: the name ends in a zero, each call fills in what the next one reads, and both results are freed.
    let rules = unsafe {
        let (sid, list) = (null_mut(), null_mut());
        match GetNamedSecurityInfoW(
            name.as_ptr(),
            SE_FILE_OBJECT,
            part,
            sid,
            sid,
            list,
            list,
            &mut descriptor,
        ) {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code.cast_signed())),
        }
        let written = check(ConvertSecurityDescriptorToStringSecurityDescriptorW(
            descriptor,
            SDDL_REVISION_1,
            part,
            &mut text,
            null_mut(),
        ));
        LocalFree(descriptor);
        written.map(|()| taken(text))?
    };
    // Beside the user: the system, the administrators, and the first of them.
    let trusted = [&*user()?, "SY", "BA", "LA"].map(|who| format!(";{who})"));
    let mut grants = rules.split('(').filter(|rule| rule.starts_with("A;"));
    Ok(rules.contains('(') && grants.all(|rule| trusted.iter().any(|who| rule.ends_with(who))))
}

/// # Safety
///
/// The system has allocated the text, which ends in a zero and is not used again.
unsafe fn taken(text: *mut u16) -> String {
    // SAFETY: as the caller has promised.
    unsafe {
        let units = Vec::from_iter((0..).map(|at| *text.add(at)).take_while(|unit| *unit != 0));
        LocalFree(text.cast());
        String::from_utf16_lossy(&units)
    }
}
