//! What a game's hooks can rely on.

use crate::*;

#[test]
fn effects_arrive_in_the_next_tick_in_order_of_sender_then_of_sending() {
    struct Chorus;
    impl Script for Chorus {
        fn populate(area: &mut Area<Stage>) {
            // Their cells are in the opposite order to their ids.
            (1..=3).for_each(|role| _ = area.spawn(Prop::new(role, 0.0, -15.0 * f32::from(role))));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.notes.extend(tick.effects().map(|(_, &note)| 100 * tick.number() as u32 + note));
            for (id, _) in tick.near(RADIUS).filter(|(_, other)| other.role == 1) {
                if tick.number() == 2 {
                    _ = [1, 0].map(|nth| tick.send(id, 10 * u32::from(me.role) + nth));
                }
            }
        }
    }
    assert_eq!(with_role(&stage::<Chorus>(5).0, 1)[0].1.notes, [321, 320, 331, 330]);
}

#[test]
fn an_effect_whose_target_is_gone_comes_back_with_its_payload() {
    struct Ghost;
    impl Script for Ghost {
        fn populate(area: &mut Area<Stage>) {
            _ = [1, 2].map(|role| area.spawn(Prop::new(role, 0.0, 0.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.notes.extend(tick.returned().map(|(_, &note)| note));
            match (me.role, tick.near(1.0).find(|(_, other)| other.role == 2)) {
                (1, Some((target, _))) => tick.send(target, 77),
                (2, _) => tick.despawn(),
                _ => {}
            }
        }
    }
    assert_eq!(with_role(&stage::<Ghost>(5).0, 1)[0].1.notes, [77]);
}

#[test]
fn neighbours_are_read_as_the_last_tick_left_them() {
    struct Mirror;
    impl Script for Mirror {
        fn populate(area: &mut Area<Stage>) {
            _ = [1, 1].map(|role| area.spawn(Prop::new(role, 9.0, 9.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.notes.extend(tick.near(1.0).map(|(_, other)| other.notes.len() as u32));
        }
    }
    assert!(with_role(&stage::<Mirror>(4).0, 1).iter().all(|(_, prop)| prop.notes == [0, 1, 2]));
}

#[test]
fn an_exchange_is_all_or_nothing_and_a_declined_offer_comes_back() {
    struct Shop;
    impl Script for Shop {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop { secret: 5, ..Prop::new(1, 9.0, 9.0) });
            _ = [2, 2].map(|role| area.spawn(Prop::new(role, 9.0, 9.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.notes.extend(tick.returned().map(|(_, &offer)| offer));
            let shop = tick.near(1.0).find(|(_, other)| other.role == 1);
            shop.filter(|_| tick.number() == 2)
                .into_iter()
                .for_each(|(id, _)| tick.exchange(id, 3));
        }

        fn exchange(me: &mut Prop, shop: &mut Prop, deal: &mut Deal<Stage>) -> bool {
            let wanted = u64::from(*deal.offer());
            let in_stock = shop.secret >= wanted;
            (me.secret, shop.secret) = (me.secret + wanted, shop.secret.wrapping_sub(wanted));
            deal.spawn(Prop::new(3, 0.0, 0.0));
            in_stock
        }
    }
    let (rig, _) = stage::<Shop>(5);
    let buyers: Vec<_> = with_role(&rig, 2).into_iter().map(|(_, p)| (p.secret, p.notes)).collect();
    assert_eq!(buyers, [(3, vec![]), (0, vec![3])]);
    assert_eq!((with_role(&rig, 1)[0].1.secret, with_role(&rig, 3).len()), (2, 1));
}

#[test]
fn an_exchange_knows_the_other_and_can_destroy_the_one_that_asked() {
    struct Gift;
    impl Script for Gift {
        fn populate(area: &mut Area<Stage>) {
            _ = [1, 2].map(|role| area.spawn(Prop::new(role, 9.0, 9.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if me.role == 1 {
                tick.exchange(find(tick, 2).unwrap(), 0);
            }
        }

        fn exchange(_: &mut Prop, other: &mut Prop, deal: &mut Deal<Stage>) -> bool {
            other.secret = deal.other_id().to_bits();
            deal.despawn_me();
            deal.number() == 3
        }
    }
    let (mut rig, _) = stage::<Gift>(2);
    assert_eq!(with_role(&rig, 1).len(), 1);
    rig.step();
    let (id, taker) = with_role(&rig, 2).remove(0);
    assert_eq!((with_role(&rig, 1).len(), taker.secret), (0, id.to_bits()));
}

#[test]
fn a_think_that_panics_is_undone_whole() {
    struct Clumsy;
    impl Script for Clumsy {
        fn populate(area: &mut Area<Stage>) {
            area.spawn(Prop::new(1, 0.0, 0.0));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            if me.role == 1 {
                me.notes.push(1);
                tick.spawn(Prop::new(2, 0.0, 0.0));
                tick.near(RADIUS + 1.0).count();
            }
        }
    }
    let (mut rig, _) = stage::<Clumsy>(10);
    assert!(with_role(&rig, 1)[0].1.notes.is_empty() && with_role(&rig, 2).is_empty());
    assert!(
        matches!(&rig.take_faults()[..], [fault] if fault.message.contains("raise `Game::reach`"))
    );
}

#[test]
fn randomness_follows_the_seed_and_differs_by_entity_tick_and_source() {
    struct Dice;
    impl Script for Dice {
        fn populate(area: &mut Area<Stage>) {
            _ = [1, 1].map(|role| area.spawn(Prop::new(role, 0.0, 0.0)));
        }

        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.notes.extend([tick.random().bits() as u32, tick.secret_random().bits() as u32]);
        }
    }
    let rolls = |seed| {
        let mut rig = crate::rig::<Dice>(seed);
        (0..6).for_each(|_| rig.step());
        with_role(&rig, 1).into_iter().flat_map(|(_, prop)| prop.notes).collect::<Vec<_>>()
    };
    assert_eq!(rolls(1), rolls(1));
    assert_eq!(std::collections::BTreeSet::from_iter([rolls(1), rolls(2)].concat()).len(), 40);
}

#[test]
fn a_player_whose_avatar_despawns_gets_a_new_one() {
    struct Mortal;
    impl Script for Mortal {
        fn think(_: &mut Prop, tick: &mut Tick<Stage>) {
            if tick.number() == 6 {
                tick.despawn();
            }
        }
    }
    let (mut rig, player) = stage::<Mortal>(5);
    let before = rig.view(player).me();
    rig.step();
    assert!(
        before.is_some() && rig.view(player).me() != before && rig.view(player).avatar().is_some()
    );
}

#[test]
fn a_position_that_is_not_a_number_is_reported_and_the_entity_stays() {
    struct Lost;
    impl Script for Lost {
        fn think(me: &mut Prop, tick: &mut Tick<Stage>) {
            me.go(if tick.number() < 6 { Vec2::new(3.0, 4.0) } else { Vec2::NAN });
        }
    }
    let (mut rig, player) = stage::<Lost>(8);
    assert_eq!(rig.view(player).avatar().unwrap().position(), Some(Vec2::new(3.0, 4.0)));
    assert_eq!(rig.take_faults()[0].entity, rig.view(player).me());
}
