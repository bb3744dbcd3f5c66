//! The preview and the editor. A line reaches them as an argument, and never as shell code.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use futures_lite::AsyncReadExt;

/// More output than any screen shows.
const PREVIEW_BYTES: u64 = 64 * 1024;

/// Gives `show` each piece of what `script` prints. Dropping the future kills it.
pub async fn preview(script: &str, line: &[u8], show: impl Fn(&[u8])) -> io::Result<()> {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut command = shell(&format!("exec 2>&1\n{script}"), &os_string(line));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = async_process::Command::from(command)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    #[cfg(unix)]
    let _group = ProcessGroup(child.id());
    let mut output = child.stdout.take().expect("it is piped").take(PREVIEW_BYTES);
    let mut buffer = [0; 4096];
    while let count @ 1.. = output.read(&mut buffer).await? {
        show(&buffer[..count]);
    }
    Ok(())
}

/// Runs `$EDITOR` on the terminal, which the app must have handed over.
pub async fn edit(line: &[u8], (input, output): (Stdio, Stdio)) -> io::Result<ExitStatus> {
    // With `./` before it, a name that starts with `-` or `+` is no option.
    let path = Path::new(".").join(os_string(line));
    let command = shell(r#"eval "exec ${EDITOR:-vi}" '"$1"'"#, path.as_os_str());
    async_process::Command::from(command).stdin(input).stdout(output).status().await
}

fn shell(script: &str, argument: &OsStr) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh"]).arg(argument);
    command
}

fn os_string(line: &[u8]) -> std::ffi::OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(line.to_vec());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(line).into_owned().into();
}

/// Kills what the shell has started too, which `kill_on_drop` alone would leave running.
#[cfg(unix)]
struct ProcessGroup(u32);

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = Pid::from_raw(self.0.cast_signed()) {
            // The group may have ended by itself.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
