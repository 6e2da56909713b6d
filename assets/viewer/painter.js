// All the WebGL, through luma.gl, the engine of deck.gl. Browsers allow few contexts, so one serves every panel.

import { runEmbedded } from "./unpack.js";

const BRUSH = `layout(std140) uniform brush {
  mat4 toClip;
  mat4 toEye;
  vec4 ink;    // with no opacity, the field gives the colour
  vec2 stroke; // half a curve's width
  float dotSize;
  float lit;
  float rooted;
};`;

const VERTEX_SHADER = `#version 300 es
${BRUSH}
in vec3 place;
in vec3 normal; // or a curve's tangent, whose sign is the side of the stroke
in float side;
in float share;
out vec4 varied;
void main() {
  gl_Position = toClip * vec4(place, 1.0);
  gl_PointSize = dotSize;
  vec3 facing = normalize((toEye * vec4(normal, 0.0)).xyz + vec3(0.0, 0.0, 1e-9));
  vec2 tangent = (toClip * vec4(normal, 0.0)).xy / max(stroke, 1e-9);
  if (stroke.x > 0.0 && length(tangent) > 0.0) gl_Position.xy += stroke * normalize(vec2(-tangent.y, tangent.x));
  facing *= facing.z < 0.0 ? -1.0 : 1.0;
  float light = 0.56 + 0.2 * facing.z + 0.33 * max(dot(facing, vec3(-0.42, 0.64, 0.64)), 0.0);
  float gleam = 0.05 + 0.12 * pow(max(dot(facing, vec3(-0.23, 0.35, 0.91)), 0.0), 16.0);
  varied = vec4(share, side, mix(1.0, light, lit), gleam * lit);
}`;

// Values are interpolated before they are coloured, so that every pixel has a colour of the bar.
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
${BRUSH}
uniform sampler2D shades;
in vec4 varied;
out vec4 colour;
void main() {
  if (varied.y > 0.0 || varied.x < -1e20) discard; // beyond the cut, or with no value
  float share = rooted > 0.0 ? sqrt(max(varied.x, 0.0)) : varied.x;
  vec3 shade = texelFetch(shades, ivec2(clamp(256.0 * share, 0.0, 255.0), 0), 0).rgb;
  colour = ink.a > 0.0 ? vec4(ink.rgb * ink.a, ink.a) : vec4(shade * varied.z + varied.w, 1.0);
}`;

const ATTRIBUTES = { place: "float32x3", normal: "float32x3", side: "float32", share: "float32" };
const TOPOLOGIES = { faces: "triangle-list", edges: "line-list", dots: "point-list" };

let painterOpening = null;

/** The page's painter, or null where the browser has no WebGL 2. */
export function openPainter() {
  return (painterOpening ??= (async () => {
    const canvas = document.createElement("canvas");
    if (!canvas.getContext("webgl2", { preserveDrawingBuffer: true })) return null;
    canvas.addEventListener("webglcontextlost", () => (painterOpening = null));
    await (window.finefieldLibrary ??= loadLibrary());
    // Only a Deck can make a device. Its own loop of frames is not wanted.
    const device = await new Promise((resolve, onError) => {
      const onLoad = () => setTimeout(() => (made.finalize(), resolve(given)));
      let given;
      const made = new deck.Deck({ canvas, onDeviceInitialized: (device) => (given = device), onLoad, onError });
    });
    return new Painter(device, canvas);
  })());
}

/** A report holds the library, and the dashboard serves it. */
function loadLibrary() {
  if (document.getElementById("ff-library")) return runEmbedded("ff-library");
  const [script, src] = [document.createElement("script"), "/finefield/deck.min.js"];
  return new Promise((onload, onerror) => document.head.append(Object.assign(script, { src, onload, onerror })));
}

class Painter {
  constructor(device, canvas) {
    this.device = device;
    this.canvas = canvas;
    this.size = [1, 1];
    this.held = new WeakMap(); // each layer's buffers, and each colour bar's texture
    this.brush = device.createBuffer({ byteLength: 176, usage: luma.Buffer.UNIFORM | luma.Buffer.COPY_DST });
    this.models = Object.fromEntries(Object.keys(TOPOLOGIES).map((kind) => [kind, this.model(kind)]));
  }

  model(kind) {
    return new luma.Model(this.device, {
      vs: VERTEX_SHADER,
      fs: FRAGMENT_SHADER,
      topology: TOPOLOGIES[kind],
      bufferLayout: Object.entries(ATTRIBUTES).map(([name, format]) => ({ name, format })),
      parameters: {
        depthWriteEnabled: kind !== "edges",
        depthCompare: "less-equal",
        depthBias: 2,
        depthBiasSlopeScale: 1.2,
        blend: kind === "edges",
        blendColorSrcFactor: "one",
        blendAlphaSrcFactor: "one",
        blendColorDstFactor: "one-minus-src-alpha",
        blendAlphaDstFactor: "one-minus-src-alpha",
      },
    });
  }

  /**
   * Draw `strokes` on the 2-D canvas `target`. Each is {layer, kind, indices} with either `ink` or the vertices' `shares`
   * of the colour bar. `view` is a `View` of camera.js.
   */
  paint(target, view, strokes, { shades, rooted }) {
    const { device } = this;
    const { width, height } = target;
    this.size = [Math.max(this.size[0], width), Math.max(this.size[1], height)];
    device.getDefaultCanvasContext().setDrawingBufferSize(...this.size);
    const pixel = this.size.map((size) => (2 * width) / view.width / size);
    const pass = device.beginRenderPass({ clearColor: [0, 0, 0, 0], clearDepth: 1 });
    for (const { layer, kind, indices, shares, ink = [0, 0, 0, 0] } of strokes) {
      if (!indices.length) continue;
      const stroke = pixel.map((size) => (layer.stroked && kind === "faces" ? 2.5 * size : 0));
      const lit = view.toEye && kind === "faces" && !layer.stroked ? 1 : 0;
      const toEye = (view.toEye ?? []).flatMap((row, i) => [0, 1, 2].map((j) => view.toEye[j][i]).concat(0));
      const brush = new Float32Array(44);
      brush.set(toClip(view, layer.origin, pixel));
      brush.set(toEye, 16);
      brush.set([...ink, ...stroke, (5 * width) / view.width, lit, rooted ? 1 : 0], 32);
      this.brush.write(brush);
      const model = this.models[kind];
      model.setAttributes(this.attributes(layer, shares));
      model.setIndexBuffer(this.indexBuffer(layer, indices));
      model.setVertexCount(indices.length);
      model.setBindings({ brush: this.brush, shades: this.texture(shades) });
      model.draw(pass);
    }
    pass.end();
    const context = target.getContext("2d");
    context.clearRect(0, 0, width, height);
    context.drawImage(this.canvas, 0, 0, width, height, 0, 0, width, height);
  }

  attributes(layer, shares) {
    if (!this.held.has(layer)) this.held.set(layer, { buffers: {}, indices: new Map() });
    const own = this.held.get(layer);
    const fresh =
      own.version === layer.version ? {} : { place: layer.offsets, normal: layer.normals, side: layer.sides };
    if (shares || own.version !== layer.version) fresh.share = shares ?? layer.sides;
    for (const [name, data] of Object.entries(fresh)) {
      if (own.buffers[name]?.byteLength >= data.byteLength) own.buffers[name].write(data);
      else {
        own.buffers[name]?.destroy();
        own.buffers[name] = this.device.createBuffer({ data });
      }
    }
    own.version = layer.version;
    return own.buffers;
  }

  /** A section has new cells in every frame, so those of its last patch are freed. */
  indexBuffer(layer, indices) {
    const own = this.held.get(layer);
    if (own.patch !== layer.patch) {
      own.indices.forEach((buffer) => buffer.destroy());
      Object.assign(own, { patch: layer.patch, indices: new Map() });
    }
    if (!own.indices.has(indices))
      own.indices.set(indices, this.device.createBuffer({ data: new Uint32Array(indices), usage: luma.Buffer.INDEX }));
    return own.indices.get(indices);
  }

  texture(shades) {
    if (!this.held.has(shades))
      this.held.set(shades, this.device.createTexture({ data: new Uint8Array(shades.buffer), width: 256, height: 1 }));
    return this.held.get(shades);
  }
}

/** The matrix, by columns, for offsets from `origin`. The panel is the top left of the painter's canvas. */
function toClip(view, origin, [across, down]) {
  const [x, y, depth] = view.project(origin);
  const columns = [0, 1, 2].flatMap((a) => [across * view.rows[0][a], -down * view.rows[1][a], view.rows[2][a], 0]);
  return [...columns, across * x - 1, 1 - down * y, depth, 1];
}
