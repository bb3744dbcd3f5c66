//! The winit adapter with real windows. winit allows one event loop, on the main thread, so this is
//! one program that goes through its checks in turn.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use frameloop::frame::{self, Damage, Size, Surface, Visibility};
use frameloop::net::UdpSocket;
use frameloop::performance::{self, Entry};
use frameloop::{Priority, scheduler, spawn_at, spawn_blocking, time};
use frameloop_tests::support::{ms, strict_real_builder};
use frameloop_winit::Host;
use frameloop_winit::winit::application::ApplicationHandler;
use frameloop_winit::winit::dpi::{PhysicalPosition, PhysicalSize};
use frameloop_winit::winit::event::WindowEvent;
use frameloop_winit::winit::event_loop::{ActiveEventLoop, EventLoop};
use frameloop_winit::winit::window::{Window, WindowId};

/// What the handler has seen.
#[derive(Default)]
struct Seen {
    redraws: RefCell<HashMap<WindowId, u64>>,
    clicks: Cell<u64>,
    passes: Cell<u64>,
    is_paint_slow: Cell<bool>,
    /// A window whose every redraw asks for the next, as a game's does.
    restless: RefCell<Option<Arc<Window>>>,
    is_finished: Cell<bool>,
}

struct App(Rc<Seen>);

impl ApplicationHandler for App {
    fn resumed(&mut self, winit: &ActiveEventLoop) {
        let open = |x| {
            let attributes =
                Window::default_attributes().with_position(PhysicalPosition::new(x, 0));
            Arc::new(
                winit
                    .create_window(attributes.with_inner_size(PhysicalSize::new(100, 80)))
                    .unwrap(),
            )
        };
        let checks = checks(self.0.clone(), [0, 200, 400].map(open));
        spawn_at(Priority::Input, async {
            time::timeout(ms(120_000), checks).await.expect("a check hung")
        });
    }

    fn window_event(&mut self, _: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested => {
                *self.0.redraws.borrow_mut().entry(id).or_default() += 1;
                if self.0.is_paint_slow.take() {
                    std::thread::sleep(ms(60));
                }
                self.0.restless.borrow().iter().for_each(|window| window.request_redraw());
            }
            WindowEvent::MouseInput { state, .. } if state.is_pressed() => {
                self.0.clicks.update(|n| n + 1)
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, _: &ActiveEventLoop) {
        self.0.passes.update(|passes| passes + 1);
    }
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        time::sleep(ms(5)).await;
    }
}

async fn animate(surface: &Surface, frames: u32) {
    for _ in 0..frames {
        surface.next_frame().await;
    }
    frameloop::yield_now().await;
}

async fn xdotool(arguments: String) {
    let run = move || Command::new("xdotool").args(arguments.split(' ')).status();
    assert!(spawn_blocking(run).await.unwrap().unwrap().success());
}

async fn checks(seen: Rc<Seen>, [first, second, unattached]: [Arc<Window>; 3]) {
    let redraws = |window: &Window| seen.redraws.borrow().get(&window.id()).copied().unwrap_or(0);
    let [one, two] = [&first, &second].map(frameloop_winit::attach);
    assert!(
        one == frame::default_surface() && two != one && two == frameloop_winit::attach(&second)
    );
    assert_eq!(two.viewport(), Size::new(100.0, 80.0));

    println!("at rest, winit is not woken");
    loop {
        let passes = seen.passes.get();
        time::sleep(ms(200)).await;
        if seen.passes.get() - passes <= 3 {
            break;
        }
    }

    println!("one window's frames redraw it alone, and no faster than its rate");
    let (before, start) = ([redraws(&first), redraws(&second)], time::Instant::now());
    animate(&two, 20).await;
    assert_eq!([redraws(&first), redraws(&second)], [before[0], before[1] + 20]);
    assert!(start.elapsed() >= 18 * two.next_frame().await.interval());

    println!("the viewport follows the window");
    let _ = second.request_inner_size(PhysicalSize::new(150, 90));
    until(|| two.viewport() == Size::new(150.0, 90.0)).await;
    assert_eq!(one.viewport(), Size::new(100.0, 80.0));

    println!("input, sockets and frames get through endless work");
    let endless = async {
        loop {
            scheduler::yield_if_needed().await;
        }
    };
    let work = spawn_at(Priority::UserBlocking, endless).abort_on_drop();
    xdotool("mousemove 50 40 click 1".into()).await;
    until(|| seen.clicks.get() == 1).await;
    animate(&one, 5).await;
    drop(work);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || std::net::UdpSocket::bind("127.0.0.1:0")?.send_to(b"!", address));
    assert_eq!(socket.recv(&mut [0]).await.unwrap(), 1);

    println!("a window that is covered stops, and is drawn again once it shows");
    first.set_outer_position(PhysicalPosition::new(200, 0));
    xdotool(format!("windowraise {}", u64::from(second.id()))).await;
    until(|| one.visibility() == Visibility::Hidden).await;
    let before = redraws(&first);
    one.invalidate(Damage::Paint);
    animate(&two, 5).await;
    assert_eq!(redraws(&first), before);
    first.set_outer_position(PhysicalPosition::new(0, 0));
    until(|| redraws(&first) > before).await;

    println!("the app's own drawing is timed as a frame, even in a window that is not attached");
    animate(&one, 5).await;
    let start = time::Instant::now();
    seen.is_paint_slow.set(true);
    unattached.request_redraw();
    let is_it = |entry: &Entry| matches!(entry, Entry::LongFrame(frame) if frame.start >= start && frame.duration >= ms(60));
    until(|| performance::entries().iter().any(is_it)).await;

    println!("an app that redraws without a pause leaves time for tasks");
    animate(&one, 5).await;
    seen.restless.replace(Some(unattached.clone()));
    unattached.request_redraw();
    let before = redraws(&unattached);
    until(|| redraws(&unattached) > before + 100).await;
    let (before, steps) = (redraws(&unattached), 100_000);
    let work = async move {
        for _ in 0..steps {
            frameloop::yield_now().await;
        }
    };
    spawn_at(Priority::Background, work).await.unwrap();
    let frames = redraws(&unattached) - before;
    assert!((1..steps / 4).contains(&frames), "{steps} tasks took {frames} frames");
    seen.restless.take();

    println!("a closed window leaves the default surface to the loop");
    drop(first);
    animate(&one, 3).await;

    seen.is_finished.set(true);
    frameloop::quit();
}

fn main() {
    let (winit, seen) = (EventLoop::new().unwrap(), Rc::new(Seen::default()));
    let mut host = Host::new(&winit, strict_real_builder(), App(seen.clone()), || ()).unwrap();
    winit.run_app(&mut host).unwrap();
    assert!(seen.is_finished.get());
}
