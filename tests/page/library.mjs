// Usage: node library.mjs SERVE
// Calls a library that has no `main` from JavaScript, in Chromium and in Node.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, afterEach, test as untimedTest } from 'node:test';
import { promisify } from 'node:util';
import { open, serve, shipped } from './browser.mjs';

const { browser, url, close } = await open(process.argv[2], ...shipped('exports'));
const search = await serve(process.argv[2], ...shipped('search'));
after(close);
after(search.stop);

const test = (name, body) => untimedTest(name, { timeout: 60_000 }, body);
const pages = [];
afterEach(() => Promise.all(pages.splice(0).map((page) => page.close())));

/** An empty page of that origin. The one at `/` would start the module by itself. */
async function blank(origin) {
  const page = await browser.newPage();
  pages.push(page);
  await page.goto(new URL('page.js', origin).href);
  await page.setContent('');
  return page;
}

/** A page that has the library as `lib`. `prepare` runs before the library is loaded. */
async function load(prepare = () => {}) {
  const page = await blank(url);
  await page.evaluate(prepare);
  await page.evaluate(async () => {
    globalThis.lines = [];
    globalThis.log = (line) => lines.push(line);
    globalThis.complaints = [];
    console.error = (text) => complaints.push(text);
    globalThis.until = async (condition) => {
      while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
    };
    globalThis.logged = (count) => until(() => lines.length >= count).then(() => lines);
    globalThis.failure = (promise) => promise.then(() => 'no failure', (error) => error.message);
    globalThis.frameCount = 0;
    globalThis.animate = () => requestAnimationFrame(() => (frameCount++, animate()));
    globalThis.lib = await import('./page.js');
    await lib.default();
  });
  return page;
}

const inPage = async (body, ...values) => (await load()).evaluate(body, ...values);

function assertEverythingRan(lines) {
  assert.deepEqual(lines.filter((line) => line !== 'timer'), ['microtask', 'raised', 'default', 'background']);
  assert.equal(lines.length, 5);
}

test('tasks, timers and controllers work in an export', async () => {
  assertEverythingRan(await inPage(() => (lib.start_everything(), logged(5))));
  assert.ok(await inPage(async () => {
    const start = performance.now();
    await lib.sleep(20);
    return performance.now() - start >= 19.8;
  }));
});

test('they work in a DOM listener', async () => {
  const page = await load();
  await page.evaluate(() => lib.start_everything_on('keydown'));
  await page.keyboard.press('k');
  assertEverythingRan(await page.evaluate(() => logged(5)));
});

test('they work with neither postTask nor requestIdleCallback', async () => {
  const page = await load(() => void (globalThis.scheduler = globalThis.requestIdleCallback = undefined));
  assertEverythingRan(await page.evaluate(() => (lib.start_everything(), logged(5))));
  const offered = await page.evaluate(() => new Promise((resolve) => lib.use_idle_time(resolve)));
  assert.ok(offered <= 8, `${offered}`);
});

test('the page runs a loop that was built by hand, unless the program turns it', async () => {
  assert.deepEqual(await inPage(() => (lib.build_by_hand(false), logged(1))), ['by hand']);
  const logs = await inPage(async () => {
    lib.build_by_hand(true);
    await lib.sleep(30);
    const before = [...lines];
    lib.turn_by_hand();
    return [before, lines];
  });
  assert.deepEqual(logs, [[], ['by hand']]);
});

test("JavaScript's signal aborts a task, gives its reason, and is let go", async () => {
  const results = await inPage(async () => {
    const [endless, custom, lasting] = [1, 2, 3].map(() => new AbortController());
    const pending = [failure(lib.until_aborted(endless.signal, true)), lib.reason_of(custom.signal)];
    await lib.sleep(5);
    endless.abort();
    custom.abort('enough');
    const counts = { addEventListener: 0, removeEventListener: 0 };
    for (const name in counts) {
      lasting.signal[name] = (...values) => (counts[name]++, EventTarget.prototype[name].apply(lasting.signal, values));
    }
    for (let call = 0; call < 10; call++) await lib.until_aborted(lasting.signal, false);
    return Promise.all([
      ...pending,
      lib.reason_of(AbortSignal.abort()),
      lib.reason_of(AbortSignal.timeout(1)),
      failure(lib.until_aborted(undefined, false)),
      failure(lib.until_aborted(lasting, false)),
      Object.values(counts),
    ]);
  });
  assert.deepEqual(results, [
    'the task was cancelled',
    'enough',
    'the operation was aborted',
    'the operation timed out',
    'no failure',
    'expected an AbortSignal, and got [object AbortController]',
    [10, 10],
  ]);
});

test('Node runs the work, fires timers beside it, and exits once the library is at rest', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'frameloop-'));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const [from, to] of [['page.js', 'page.mjs'], ['page_bg.wasm', 'page.wasm']]) {
    writeFileSync(join(folder, to), Buffer.from(await (await fetch(new URL(from, url))).arrayBuffer()));
  }
  for (const prelude of ['', 'globalThis.setImmediate = undefined;']) {
    writeFileSync(join(folder, 'main.mjs'), `
      import { readFileSync } from 'node:fs';
      import * as lib from './page.mjs';
      ${prelude}
      globalThis.log = console.log;
      lib.initSync({ module: readFileSync('page.wasm') });
      let hasFired = false;
      setTimeout(() => (hasFired = true), 10);
      await lib.work_until('Background', () => hasFired);
      lib.leave_a_distant_timeout();
      await lib.sleep(10);
      lib.start_everything();`);
    const { stdout } = await promisify(execFile)(process.execPath, ['main.mjs'], { cwd: folder, timeout: 25_000 });
    assertEverythingRan(stdout.trim().split('\n'));
  }
});

test('a panic in an export that uses no loop ends only that call', async () => {
  for (const isFirstCall of [false, true]) {
    const result = await inPage(async (isFirstCall) => {
      const pending = isFirstCall || lib.sleep(20);
      await null;
      try {
        lib.panic_plainly();
      } catch (error) {
        log(error.name);
      }
      await pending;
      lib.post_through_a_handle();
      await logged(2);
      lib.launch_with_hook(false);
      return [await logged(3), await lib.in_task('UserVisible', () => 7)];
    }, isFirstCall);
    assert.deepEqual(result, [['RuntimeError', 'posted', 'launched'], 7]);
  }
});

test("a panic or an exception fails its task's handle, tells the hook, and spares the rest", async () => {
  const [results, lines] = await inPage(async () => {
    lib.launch_with_hook(false);
    const others = [lib.job('Background', 50), lib.sleep(20)];
    const results = [
      await failure(lib.panic_in_task(false)),
      await failure(lib.panic_in_task(true)),
      await failure(lib.in_task('Input', () => JSON.parse('not JSON'))),
      await lib.priority_of_a_task(),
    ];
    await Promise.all(others);
    return [results, lines];
  });
  assert.match(results.join('\n'), /^(work from .*exports.rs.* panicked: as asked\n){2}work from .*SyntaxError.*\nInput$/);
  // Each value is dropped once, though the future that failed still lists it.
  const heard = results.map((message) => `hook: ${message}`);
  assert.deepEqual(lines, ['launched', 'dropped', heard[0], 'dropped', heard[1], heard[2]]);
});

test('a panic in any kind of callback is printed, and the loop goes on', async () => {
  const complaints = await inPage(async () => {
    lib.panic_in_callbacks();
    await until(() => complaints.filter((text) => text.includes('work from')).length === 5);
    await lib.job('Idle', 1);
    return complaints.join('\n');
  });
  for (const place of ['a post', 'a microtask', 'a timer', 'a frame', 'idle time']) {
    assert.match(complaints, new RegExp(`work from .* panicked: in ${place}`));
  }
});

test('twenty thousand failures do not use up the stack', async () => {
  const messages = await inPage(async () => {
    Error.stackTraceLimit = 0;
    const messages = await Promise.all(Array.from({ length: 20_000 }, () => failure(lib.panic_in_task(false))));
    return [...new Set(messages), await lib.priority_of_a_task()];
  });
  assert.match(messages.join('\n'), /^work from .* as asked\nInput$/);
});

test('a panic that propagates stops its loop, and later calls get a new one', async () => {
  const result = await inPage(async () => {
    const thrown = new Promise((resolve) => (onerror = resolve));
    lib.launch_with_hook(true);
    failure(lib.panic_in_task(false));
    return [await thrown, await lib.in_task('UserVisible', () => 7)];
  });
  assert.match(result.join(), /RuntimeError.*,7$/);
});

test('an IndexedDB transaction is still active after an await', async () => {
  const total = await inPage(async () => {
    const settled = (request) => new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
    const opening = indexedDB.open('test');
    opening.onupgradeneeded = () => opening.result.createObjectStore('counts');
    const database = await settled(opening);
    let isOver = false;
    lib.work_until('Background', () => isOver);
    for (let round = 0; round < 20; round++) {
      let store, request;
      const get = () => {
        store = database.transaction('counts', 'readwrite').objectStore('counts');
        return settled((request = store.get('total')));
      };
      await lib.get_then_put(round % 2 === 1, get, () => settled(store.put((request.result ?? 0) + 1, 'total')));
    }
    isOver = true;
    return settled(database.transaction('counts').objectStore('counts').get('total'));
  });
  assert.equal(total, 20);
});

test('a pointer move is drawn in the same frame as with requestAnimationFrame', async () => {
  for (const usesChannel of [false, true]) {
    const page = await load();
    await page.evaluate((usesChannel) => {
      globalThis.drawn = { ours: [], theirs: [] };
      const draw = (who) => () => void drawn[who].push(document.timeline.currentTime);
      addEventListener('pointermove', () => requestAnimationFrame(draw('theirs')));
      lib.draw_on_pointer_move(usesChannel, draw('ours'));
    }, usesChannel);
    for (let move = 1; move <= 30; move++) {
      await page.mouse.move(10 * move, 50);
      await page.evaluate((move) => until(() => drawn.ours.length >= move && drawn.theirs.length >= move), move);
    }
    const { ours, theirs } = await page.evaluate(() => drawn);
    assert.deepEqual(ours, theirs);
  }
});

test("idle work stays within the browser's idle periods, between the page's frames", async (t) => {
  const page = await load(() => {
    const request = requestIdleCallback;
    globalThis.requestIdleCallback = (callback) => request((deadline) => {
      globalThis.granted = deadline.timeRemaining();
      callback(deadline);
      globalThis.granted = null;
    });
  });
  const [periods, frames] = await page.evaluate(async () => {
    animate();
    const periods = [];
    lib.use_idle_time((offered) => periods.push([offered, globalThis.granted ?? null]));
    await until(() => periods.length >= 60);
    return [periods, frameCount];
  });
  t.diagnostic(`${frames} frames in ${periods.length} idle periods`);
  // The two readings of the deadline are each rounded to the clock's 100 µs.
  assert.deepEqual(periods.filter(([offered, granted]) => granted === null || offered > granted + 0.2), []);
  assert.ok(periods.some(([offered]) => offered > 2));
});

test("our priorities are the browser's, in one order with the page's own tasks", async () => {
  const order = await inPage(async () => {
    await lib.sleep(1);
    const theirs = (priority) => scheduler.postTask(() => log(priority), { priority });
    await Promise.all([
      theirs('background'),
      theirs('user-visible'),
      ...['Idle', 'Background', 'UserBlocking'].map((name) => lib.in_task(name, () => void log(name))),
    ]);
    return lines;
  });
  assert.deepEqual(order, ['UserBlocking', 'user-visible', 'background', 'Background', 'Idle']);
});

test("endless Background work takes turns with the page's background tasks", async () => {
  await inPage(async () => {
    let done = 0;
    const work = lib.work_until('Background', () => done === 50);
    while (done < 50) await scheduler.postTask(() => done++, { priority: 'background' });
    await work;
  });
});

test('endless urgent work leaves the page its frames', async (t) => {
  const steps = await inPage(async () => {
    let steps = 0;
    animate();
    await lib.work_until('UserBlocking', () => (steps++, frameCount >= 60));
    return steps;
  });
  t.diagnostic(`${steps} steps in 60 frames`);
  // A frame has room for 83 steps. Chromium would let 500 pass before it forced one.
  assert.ok(steps < 60 * 200, `${steps}`);
});

test('work yields to the page from the export itself, and between settled promises', async () => {
  await inPage(async () => {
    for (const priority of [undefined, 'UserVisible']) {
      for (const unfinished of [() => false, () => Promise.resolve()]) {
        let hasFired = false;
        setTimeout(() => (hasFired = true), 10);
        await lib.work_until(priority, () => hasFired || unfinished());
      }
    }
  });
});

test('an urgent call overtakes a hundred background ones', async () => {
  const steps = await inPage(async () => {
    for (let call = 0; call < 100; call++) lib.job('Background', 100);
    await until(() => lib.steps_done() > 0);
    const before = lib.steps_done();
    await lib.job('UserBlocking', 50);
    return lib.steps_done() - before;
  });
  // Only the rest of the page's task in which the call ends may go to other work.
  assert.ok(steps <= 50 + 11, `${steps}`);
});

test('a check after each quick item seldom reads the clock', async (t) => {
  const [found, readings] = await inPage(async () => {
    let readings = 0;
    const now = performance.now.bind(performance);
    performance.now = () => (readings++, now());
    return [await lib.search(2_000_000, true), readings];
  });
  t.diagnostic(`${readings} readings for 2,000,000 items`);
  assert.equal(found, 1_000_000);
  assert.ok(readings < 2_000_000 / 40, `${readings}`);
});

test('slices stay short when items turn slow, and urgent work is noticed at once', async () => {
  const [first, ...later] = await inPage(async () => [...(await lib.turn_slow(100_000, 150))]);
  assert.ok(first <= 66 && Math.max(...later) <= 3, `${first}, ${later}`);
  assert.equal(await inPage(() => lib.notices_urgent_work_at_once()), true);
});

test('the longer an item takes, the fewer pass between two readings of the clock', async () => {
  for (const [micros, least, most] of [[0.02, 64, 64], [2, 3, 8], [50, 1, 1]]) {
    const longest = await inPage(async (micros) => {
      let [steps, unread, longest] = [0, 0, 0];
      performance.now = () => ((unread = 0), (steps * micros) / 1000);
      await lib.step_within(60_000, () => ((longest = Math.max(longest, ++unread)), ++steps === 20_000));
      return longest;
    }, micros);
    assert.ok(least <= longest && longest <= most, `${longest} items of ${micros} µs`);
  }
});

test("an export's time limit stops even an urgent task within a slice", async () => {
  const [message, steps] = await inPage(async () => {
    let steps = 0;
    // Each step takes a millisecond of this clock.
    performance.now = () => steps;
    const message = await failure(lib.step_within(20, () => void steps++));
    await lib.in_task('Background', () => {});
    return [message, steps];
  });
  assert.equal(message, 'the time limit passed');
  assert.ok(steps >= 20 && steps <= 22, `${steps}`);
});

test('diagnostics start at their first use', async () => {
  assert.equal(await inPage(() => lib.long_tasks()), 1);
});

test("the guide's library and its JavaScript work as printed", async () => {
  const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
  const guide = read('../../docs/browser.md');
  assert.ok(guide.includes(read('library/search.rs').replace(/^[^]*?\n\n/, '')));
  const page = await blank(search.url);
  await page.setRequestInterception(true);
  page.on('request', (request) => {
    if (request.url().endsWith('words.txt')) return request.respond({ body: 'frame\nloop\nframeloop\n'.repeat(3) });
    request.continue();
  });
  await page.setContent(guide.match(/```html\n([^]*?)```/)[1].replace('./search.js', './page.js'));
  await page.waitForFunction(() => document.querySelector('input').oninput);
  await page.type('input', 'amel');
  await page.waitForFunction(() => document.querySelector('output').value === '3 lines');
});
