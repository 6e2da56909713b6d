// Reads the bytes that finefield.report.packing writes: a length, a JSON header, then the arrays that it points to.

const ARRAY_TYPES = { float64: Float64Array, float32: Float32Array, int32: Int32Array };

/** The packed value. Vectors become typed arrays, and matrices arrays of rows, all views of one buffer. */
export function unpack(bytes) {
  // Typed arrays must be aligned, which a view into a larger message need not be.
  const { buffer, byteOffset } = bytes.byteOffset % 8 ? new Uint8Array(bytes) : bytes;
  const length = new DataView(buffer, byteOffset).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, byteOffset + 8, length));
  const ordered = new Set(); // an array may be pointed to more than once
  return JSON.parse(header, (_, value) => {
    if (value?.$float) return Number(value.$float);
    if (!value?.$array) return value;
    const size = value.shape.reduce((a, b) => a * b, 1);
    const [Type, start] = [ARRAY_TYPES[value.$array], byteOffset + 8 + length + value.start];
    if (value.shuffled && size && !ordered.has(start)) {
      unshuffle(new Uint8Array(buffer, start, size * Type.BYTES_PER_ELEMENT), size);
      ordered.add(start);
    }
    return nest(new Type(buffer, start, size), value.shape);
  });
}

/** Bring each of `size` numbers' bytes together again. */
function unshuffle(bytes, size) {
  const [planes, width] = [bytes.slice(), bytes.length / size];
  for (let b = 0; b < width; b++) for (let i = 0; i < size; i++) bytes[i * width + b] = planes[b * size + i];
}

/** The bytes that finefield.report.markup put in the page under a name. */
export async function embedded(name) {
  const encoded = atob(document.getElementById(name).textContent);
  const packed = new Uint8Array(encoded.length);
  for (let i = 0; i < packed.length; i++) packed[i] = encoded.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export async function runEmbedded(name) {
  const text = new TextDecoder().decode(await embedded(name));
  document.head.append(Object.assign(document.createElement("script"), { text }));
}

function nest(flat, [rows, ...rest]) {
  if (!rest.length) return flat;
  const size = flat.length / rows;
  return Array.from({ length: rows }, (_, row) => nest(flat.subarray(row * size, (row + 1) * size), rest));
}
