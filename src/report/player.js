// Plays the path. Without this script, the page shows the whole path and no controls.
"use strict";

/** How long each of the first moves takes, and all the others together, in milliseconds. */
const SLOW_MOVE = 400;
const SLOW_MOVES = 8;
const THE_REST = 12000;

/**
 * Takes over one drawing of the path: a line, a circle for each point, and a last one for the chain.
 * @param {Element} walk
 * @returns {(moves: number) => void} Shows the path after so many moves.
 */
function painter(walk) {
  const line = walk.querySelector("path");
  const points = [...walk.querySelectorAll("circle")];
  const head = points.pop();
  const places = points.map((point) => [point.cx.baseVal.value, point.cy.baseVal.value]);
  return (moves) => {
    line?.setAttribute("d", `M${places.slice(0, moves + 1).join("L")}`);
    head?.setAttribute("cx", String(places[moves][0]));
    head?.setAttribute("cy", String(places[moves][1]));
    points.forEach((point, k) => point.setAttribute("visibility", k <= moves ? "visible" : "hidden"));
    walk.classList.toggle("under-way", moves < points.length - 1);
  };
}

/**
 * Connects a figure's button and slider to its drawings.
 * @param {Element} player
 */
function connect(player) {
  const button = /** @type {HTMLButtonElement} */ (player.querySelector("button"));
  const slider = /** @type {HTMLInputElement} */ (player.querySelector("input"));
  const counter = /** @type {HTMLOutputElement} */ (player.querySelector("output"));
  const painters = [...(player.closest("figure")?.querySelectorAll(".walk") ?? [])].map(painter);
  const last = Number(slider.max);
  /** @type {number | undefined} */
  let timer;

  /** @param {number} moves */
  function show(moves) {
    slider.valueAsNumber = moves;
    counter.value = `move ${moves} of ${last}`;
    painters.forEach((paint) => paint(moves));
  }

  function pause() {
    clearTimeout(timer);
    timer = undefined;
    button.textContent = "Play";
  }

  /** @param {number} moves */
  function playFrom(moves) {
    show(moves);
    if (moves === last) {
      pause();
      return;
    }
    button.textContent = "Pause";
    const delay = moves < SLOW_MOVES ? SLOW_MOVE : Math.min(SLOW_MOVE, THE_REST / last);
    timer = setTimeout(() => playFrom(moves + 1), delay);
  }

  button.addEventListener("click", () => (timer === undefined ? playFrom(slider.valueAsNumber % last) : pause()));
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  show(last);
  player.removeAttribute("hidden");
}

document.querySelectorAll(".player").forEach(connect);
