// Functions that run inside the page being measured.

/** Sets `firstFlameMs` to when the frame that first had the root's name on a canvas was done. */
export function watchForFirstFlame() {
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.firstFlameMs = new Promise((resolve) => {
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
      if (text.includes("{main}")) {
        CanvasRenderingContext2D.prototype.fillText = fillText;
        setTimeout(() => resolve(performance.now()));
      }
      return fillText.call(this, text, ...rest);
    };
  });
}

/**
 * Does one step a frame, and gives the main thread's time for each: the event's handlers, and then
 * the frame's callbacks, layout and paint. A step is a turn of the wheel, or a text to search for.
 */
export async function timeFrames(steps) {
  const nextTask = () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
  const act = (step) => {
    if (typeof step === "string") {
      const input = document.querySelector("input:is([type=search], [type=text], :not([type]))");
      input.value = step;
      input.dispatchEvent(new InputEvent("input", { bubbles: true }));
    } else {
      const [clientX, clientY] = [0.3 * innerWidth, 0.4 * innerHeight];
      const wheel = { clientX, clientY, deltaY: step, ctrlKey: true };
      const event = new WheelEvent("wheel", { ...wheel, bubbles: true, cancelable: true });
      document.elementFromPoint(clientX, clientY).dispatchEvent(event);
    }
  };

  const times = [];
  for (const step of steps) {
    const frameStartMs = new Promise((resolve) =>
      requestAnimationFrame(() => resolve(performance.now())),
    );
    const startMs = performance.now();
    act(step);
    // Preact renders in a microtask.
    await null;
    await null;
    const handlersMs = performance.now() - startMs;
    const paintFromMs = await frameStartMs;
    await nextTask();
    times.push(handlersMs + performance.now() - paintFromMs);
  }
  return times;
}
