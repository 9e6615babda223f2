//! The registry has a `PATH` for the machine and one for the user, which comes after it.

use std::io;

use windows_registry::{CURRENT_USER, LOCAL_MACHINE, Type};
use windows_sys::Win32::System::Environment::ExpandEnvironmentStringsW;
use windows_sys::Win32::UI::WindowsAndMessaging::{
    HWND_BROADCAST, SMTO_ABORTIFHUNG, SendMessageTimeoutW, WM_SETTINGCHANGE,
};

use super::handle::{text, wide};

const MACHINES: &str = r"SYSTEM\CurrentControlSet\Control\Session Manager\Environment";
const USERS: &str = "Environment";
const NAME: &str = "Path";

pub fn whole() -> Option<String> {
    let machines = LOCAL_MACHINE.open(MACHINES).and_then(|key| key.get_string(NAME)).unwrap_or_default();
    let both = wide(format!("{machines};{}", users().ok().flatten().unwrap_or_default()));
    // SAFETY: the text ends in a zero, and `text` gives a buffer of that length.
    text(|buffer, length| unsafe { ExpandEnvironmentStringsW(both.as_ptr(), buffer, length) })
}

pub fn users() -> io::Result<Option<String>> {
    let key = CURRENT_USER.create(USERS)?;
    if !key.values()?.any(|(name, _)| name.eq_ignore_ascii_case(NAME)) {
        return Ok(None);
    }
    Ok(Some(key.get_string(NAME)?))
}

/// It keeps its type, which says whether its variables are expanded.
pub fn set_users(value: Option<&str>) -> io::Result<()> {
    let key = CURRENT_USER.create(USERS)?;
    match value {
        None => key.remove_value(NAME),
        Some(value) if key.get_type(NAME).is_ok_and(|it| it == Type::String) => key.set_string(NAME, value),
        Some(value) => key.set_expand_string(NAME, value),
    }?;
    // Without this, Explorer gives new terminals the old value until the user signs in again.
    let topic = wide(USERS);
    // SAFETY: the topic ends in a zero and outlasts the call.
    unsafe {
        SendMessageTimeoutW(
            HWND_BROADCAST,
            WM_SETTINGCHANGE,
            0,
            topic.as_ptr() as _,
            SMTO_ABORTIFHUNG,
            1000,
            &mut 0,
        )
    };
    Ok(())
}
