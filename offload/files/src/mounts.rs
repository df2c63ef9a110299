//! What each mounted file system allows.

use rustix::fs::makedev;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Its files are controls of the kernel, to which it matters who writes and when.
    Controls = 1,
    /// One kernel has its cache and its locks.
    Local,
    /// Every node that sees a file sees its locks.
    SharesLocks,
    /// The same, but `flock` is a lock on all bytes, which would hide the closing lock.
    Nfs,
}

/// The devices of `/proc/self/mountinfo` that are of a known kind.
pub fn kinds(mountinfo: &str) -> impl Iterator<Item = (u64, Kind)> {
    mountinfo.lines().filter_map(|line| {
        let (mount, file_system) = line.split_once(" - ")?;
        let (major, minor) = mount.split(' ').nth(2)?.split_once(':')?;
        let kind = kind(file_system.split(' ').next()?, file_system.rsplit(' ').next()?)?;
        Some((makedev(major.parse().ok()?, minor.parse().ok()?), kind))
    })
}

fn kind(file_system: &str, options: &str) -> Option<Kind> {
    let has = |wanted| options.split(',').any(|option| option == wanted);
    match file_system {
        "proc" | "sysfs" | "cgroup" | "cgroup2" | "debugfs" | "tracefs" | "configfs" | "securityfs" | "selinuxfs"
        | "efivarfs" | "resctrl" | "hugetlbfs" | "mqueue" => Some(Kind::Controls),
        "ext2" | "ext3" | "ext4" | "xfs" | "btrfs" | "f2fs" | "zfs" | "tmpfs" | "overlay" => Some(Kind::Local),
        "gpfs" | "ceph" => Some(Kind::SharesLocks),
        "lustre" if has("flock") => Some(Kind::SharesLocks),
        "nfs" | "nfs4" if has("local_lock=none") && !has("nolock") => Some(Kind::Nfs),
        _ => None,
    }
}

#[test]
fn locks_count_only_where_the_mount_promises_them() {
    let mountinfo = "\
        20 1 254:1 / / rw shared:1 - ext4 /dev/vda rw\n\
        21 20 0:2 / /proc rw - proc proc rw\n\
        22 20 0:3 / /home rw - nfs4 filer:/home rw,vers=4.2,local_lock=none,addr=10.0.0.2\n\
        23 20 0:4 / /old rw - nfs filer:/old rw,vers=3,nolock,local_lock=all\n\
        24 20 0:5 / /scratch rw - lustre 10.0.0.3@tcp:/fs rw,flock,lazystatfs\n\
        25 20 0:6 / /work rw - lustre 10.0.0.3@tcp:/fs rw,localflock\n\
        26 20 0:7 / /slow rw - fuse /store rw,user_id=0\n";
    let expected = [
        (makedev(254, 1), Kind::Local),
        (makedev(0, 2), Kind::Controls),
        (makedev(0, 3), Kind::Nfs),
        (makedev(0, 5), Kind::SharesLocks),
    ];
    assert_eq!(kinds(mountinfo).collect::<Vec<_>>(), expected);
}
