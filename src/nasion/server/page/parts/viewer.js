// Draws a scan and its face. A depth buffer in plain JavaScript is fast enough for 8,000 triangles,
// and needs no graphics driver on a kiosk.

const SKIN = [214, 222, 228];
const FOUND = [94, 214, 198];
const UNMEASURED = [96, 106, 116];
const LIGHT = [-0.35, 0.45, 0.82];
export const FULL_COLOUR_MM = 5;
const MAX_PIXELS = 900;

function differenceColour(mm) {
  if (mm === null) return UNMEASURED;
  const share = Math.min(Math.abs(mm) / FULL_COLOUR_MM, 1);
  return (mm < 0 ? [40, 120, 230] : [235, 80, 40]).map((end) => 236 + (end - 236) * share);
}

/** A unit normal for each point of a square grid, from whichever neighbours were seen. */
function gridNormals({ size, points_mm: points }) {
  return points.map((point, i) => {
    if (!point) return null;
    const column = i % size;
    const between = (from, to) => point.map((_, axis) => (to || point)[axis] - (from || point)[axis]);
    const [ax, ay, az] = between(column > 0 && points[i - 1], column < size - 1 && points[i + 1]);
    const [bx, by, bz] = between(points[i + size], points[i - size]);
    const normal = [ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx];
    const length = Math.hypot(...normal) || 1;
    return normal.map((value) => value / length);
  });
}

export class Viewer {
  #canvas;
  #scene = {};
  #yaw = 0;
  #pitch = 0;
  #zoom = 1;
  #pending = false;

  constructor(canvas, { still }) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#redraw()).observe(canvas);
    this.reset();
    if (still) return;
    let last;
    canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      this.#turn((event.clientX - last.clientX) / 150, (event.clientY - last.clientY) / 150);
      last = event;
    };
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#turn(step[0] / 8, step[1] / 8);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#zoom = Math.min(Math.max(this.#zoom * (event.deltaY < 0 ? 1.1 : 0.9), 0.3), 4);
      this.#redraw();
    };
    canvas.ondblclick = () => this.reset();
  }

  reset() {
    [this.#yaw, this.#pitch, this.#zoom] = [-0.35, 0.05, 1];
    this.#redraw();
  }

  /** Show a cloud, a face's surface, both, or nothing. */
  show({ cloud, surface }) {
    if (cloud === this.#scene.cloud && surface === this.#scene.surface) return;
    const plain = cloud ? FOUND : SKIN;
    const colours = surface?.difference_mm?.map(differenceColour) ?? surface?.points_mm.map(() => plain);
    this.#scene = { cloud, surface, colours, normals: surface && gridNormals(surface) };
    this.#redraw();
  }

  #turn(yaw, pitch) {
    this.#yaw += yaw;
    this.#pitch = Math.min(Math.max(this.#pitch + pitch, -1.5), 1.5);
    this.#redraw();
  }

  #redraw() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      if (this.#canvas.clientWidth && this.#canvas.clientHeight) this.#draw();
    });
  }

  #draw() {
    const canvas = this.#canvas;
    const { cloud, surface, colours, normals } = this.#scene;
    const density = Math.min(2, MAX_PIXELS / canvas.clientHeight);
    const width = (canvas.width = Math.round(canvas.clientWidth * density));
    const height = (canvas.height = Math.round(canvas.clientHeight * density));
    const scale = (this.#zoom * Math.min(width, height)) / (cloud ? 380 : 240);
    const [sy, cy, sp, cp] = [this.#yaw, this.#pitch].flatMap((a) => [Math.sin(a), Math.cos(a)]);
    const turn = (x, y, z) => {
      const depth = cy * z - sy * x;
      return [cy * x + sy * z, cp * y - sp * depth, sp * y + cp * depth];
    };
    const project = ([x, y, z]) => {
      const [right, up, near] = turn(x, y - 5, z + 55); // Turn about the middle of the face.
      return [width / 2 + right * scale, height / 2 - up * scale, near];
    };

    const frame = new Frame(width, height);
    if (surface) {
      const corners = surface.points_mm.map((point, i) => {
        if (!point) return null;
        const facing = turn(...normals[i]).reduce((sum, value, axis) => sum + value * LIGHT[axis], 0);
        return [...project(point), ...colours[i].map((value) => value * (0.3 + 0.72 * Math.max(facing, 0)))];
      });
      frame.grid(corners, surface.size);
    }
    for (const point of cloud ?? []) {
      const [x, y, near] = project(point);
      const light = Math.min(Math.max(165 + near * 0.6, 70), 235);
      frame.dot(x, y, near - 15, light); // Set back, so that noise does not speckle the face.
    }
    canvas.getContext("2d").putImageData(frame.image, 0, 0);
  }
}

/** Pixels with a depth buffer. A corner is [x, y, nearness, red, green, blue]. */
class Frame {
  constructor(width, height) {
    Object.assign(this, { width, height, image: new ImageData(width, height) });
    this.nearest = new Float32Array(width * height).fill(-Infinity);
  }

  grid(corners, size) {
    for (let i = 0; i < corners.length - size; i++) {
      if (i % size === size - 1) continue;
      const [a, b, c, d] = [i, i + 1, i + size + 1, i + size].map((k) => corners[k]).filter(Boolean);
      if (c) this.#triangle(a, b, c);
      if (d) this.#triangle(a, c, d);
    }
  }

  dot(x, y, near, light) {
    for (let i = 0; i < 4; i++) {
      this.#put(Math.round(x) + (i & 1), Math.round(y) + (i >> 1), near, light * 0.9, light, light * 1.08);
    }
  }

  #triangle(a, b, c) {
    const area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
    const [left, right] = [Math.min(a[0], b[0], c[0]), Math.max(a[0], b[0], c[0])];
    const [top, bottom] = [Math.min(a[1], b[1], c[1]), Math.max(a[1], b[1], c[1])];
    for (let y = Math.ceil(Math.max(top, 0)); y <= Math.min(bottom, this.height); y++) {
      for (let x = Math.ceil(Math.max(left, 0)); x <= Math.min(right, this.width); x++) {
        const v = ((x - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (y - a[1])) / area;
        const w = ((b[0] - a[0]) * (y - a[1]) - (x - a[0]) * (b[1] - a[1])) / area;
        const u = 1 - v - w;
        if (!(u >= -1e-6 && v >= -1e-6 && w >= -1e-6)) continue;
        const mix = (k) => u * a[k] + v * b[k] + w * c[k];
        this.#put(x, y, mix(2), mix(3), mix(4), mix(5));
      }
    }
  }

  #put(x, y, near, red, green, blue) {
    const at = y * this.width + x;
    if (x < 0 || x >= this.width || !(near > this.nearest[at])) return;
    this.nearest[at] = near;
    const pixels = this.image.data;
    pixels[4 * at] = red;
    pixels[4 * at + 1] = green;
    pixels[4 * at + 2] = blue;
    pixels[4 * at + 3] = 255;
  }
}
