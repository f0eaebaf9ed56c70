//! A party's saves.

use crate::postbox::{Postbox, STAMPS, chest, play, send, stamps};
use crate::store::assert_private;
use crate::wait_until;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use zonemesh::{Hosting, Node, Role};

fn saves(folder: &Path) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let is_save = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "save");
    entries.flat_map(|path| if is_save(&path) { vec![path] } else { saves(&path) }).collect()
}

#[test]
fn any_host_can_resume_the_world_and_everyone_finds_its_avatar_as_it_was_left() {
    let home = tempfile::tempdir().unwrap();
    let at =
        |name: &str, hosting: Hosting| play(hosting.name(name).data_dir(home.path().join(name)));
    let ada = at("Ada", Hosting::new_party().weight(60));
    let bo = at("Bo", Hosting::join(ada.ticket()).weight(50));
    let cleo = at("Cleo", Hosting::join(ada.ticket()).weight(0));
    let ids = [&ada, &bo, &cleo].map(|node| node.view().me());
    wait_until(|| bo.status().role == Role::Standby);
    drop(cleo);
    send(&ada, chest(&ada).0);
    send(&ada, ids[2].unwrap());
    drop((bo, ada));

    for (host, others) in [("Bo", ["Ada", "Cleo"]), ("Ada", ["Bo", "Cleo"])] {
        let first = at(host, Hosting::resume().weight(50));
        let [second, cleo] = others.map(|name| at(name, Hosting::join(first.ticket()).weight(0)));
        let [ada, bo] = if host == "Ada" { [&first, &second] } else { [&second, &first] };
        assert_eq!([ada, bo, &cleo].map(|node| node.view().me()), ids);
        wait_until(|| [ada, bo, &cleo].map(stamps) == [STAMPS - 2, STAMPS, STAMPS + 1]);
        assert_eq!(chest(&cleo).1, 1);
        assert!(assert_private(&home.path().join(host)) >= 3);
    }
}

#[test]
fn a_damaged_save_is_refused_and_left_untouched_and_a_new_world_sets_it_aside() {
    let home = tempfile::tempdir().unwrap();
    let code = format!("damaged {}", std::process::id());
    let hosting = Hosting::party(code).data_dir(home.path()).bind((Ipv4Addr::LOCALHOST, 0));
    drop(play(hosting.clone()));
    let [path] = &saves(home.path())[..] else { panic!("there isn't one save") };
    let mut bytes = std::fs::read(path).unwrap();
    bytes[99] ^= 1;
    std::fs::write(path, &bytes).unwrap();
    let refusal = Node::<Postbox>::start(hosting.clone()).err().unwrap().to_string();
    assert!(refusal.contains("its checksum is wrong") && refusal.contains(".save"), "{refusal}");
    assert_eq!(std::fs::read(path).unwrap(), bytes);
    drop(play(hosting.new_world()));
    assert_eq!(std::fs::read(path.with_extension("old")).unwrap(), bytes);
}
