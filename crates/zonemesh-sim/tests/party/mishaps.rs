//! Bugs in the game, and bytes that no honest node sends.

use crate::tokens::Rules;
use crate::*;
use zonemesh::NodeId;
use zonemesh::hosting::Notice;
use zonemesh::world::Random;

#[test]
fn a_panic_in_think_is_reported_with_its_entity_and_tick_and_ends_no_host() -> Outcome {
    let rules = Rules { panic_from: Some(100), ..Rules::default() };
    let (mut sim, [first, second, third]) =
        gather(Sim::new(1).with_setup(rules).with_bots(), [50, 45, 40]);
    sim.run_for(ms(5000))?;
    let faults = |events: Vec<Notice>| -> Vec<_> {
        events
            .into_iter()
            .filter_map(|e| if let Notice::Fault(fault) = e { Some(fault) } else { None })
            .collect()
    };
    let fault = &faults(sim.take_notices(first))[0];
    let culprit = sim.world().unwrap().entities().find(|(id, _)| Some(*id) == fault.entity);
    assert_eq!((fault.hook, fault.tick, &culprit.unwrap().1.kind), ("think", 100, &Kind::Pile));
    assert!(fault.message.starts_with("a pile fell over") && fault.message.contains("tokens.rs"));

    sim.crash(first);
    sim.run_for(ms(200))?;
    assert!(longest_wait(&mut sim, &[second, third], ms(20_000)) <= ms(55));
    assert_eq!((sim.owner(), sim.takeovers()), (Some(second), 1));
    assert!((10..=40).contains(&faults(sim.take_notices(second)).len()), "retries grow rare");
    Ok(())
}

fn noise(random: &mut Random) -> Vec<u8> {
    let most = [4, 40, 1200][random.below(3) as usize];
    let mut bytes: Vec<u8> =
        (0..random.below(most)).map(|_| (random.bits() >> random.below(64)) as u8).collect();
    bytes.iter_mut().take(2).for_each(|byte| *byte %= 6);
    bytes
}

#[test]
fn noise_from_a_stranger_changes_nothing() -> Outcome {
    let mut digests = Vec::new();
    for datagrams in [0, 30] {
        let ((mut sim, players), mut random) = (party(1, [50, 45, 0]), Random::new(1));
        for _ in 0..200 {
            for player in players.repeat(datagrams) {
                sim.inject(NodeId::from_bytes([0xee; 32]), player, &noise(&mut random));
            }
            sim.run_for(ms(10))?;
        }
        digests.push(sim.world().unwrap().digest());
    }
    assert_eq!(digests[0], digests[1]);
    Ok(())
}

#[test]
fn noise_from_a_member_makes_no_node_panic_or_lose_the_world() -> Outcome {
    let ((mut sim, [owner, standby, vandal]), mut random) = (party(1, [50, 45, 0]), Random::new(1));
    for _ in 0..2000 {
        for player in [owner, standby].repeat(20) {
            sim.inject(sim.node_id(vandal), player, &noise(&mut random));
        }
        sim.run_for(ms(1))?;
    }
    assert_eq!((sim.owner(), sim.takeovers(), sim.view(standby).resets()), (Some(owner), 0, 0));
    Ok(())
}

#[test]
fn datagrams_that_come_twice_and_late_change_nothing() -> Outcome {
    let mut sim = Sim::<Tokens>::new(1).with_bots();
    sim.set_conditions(zonemesh_sim::Conditions {
        duplication: 1.0,
        reordering: 0.3,
        ..Default::default()
    });
    let (mut sim, players) = gather(sim, [50, 45, 40, 0]);
    sim.run_for(ms(30_000))?;
    assert!(players.iter().all(|&p| sim.view(p).resets() == 0 && avatar(&sim, p).returns == 0));
    assert_eq!(sim.takeovers(), 0);
    Ok(())
}
