// Reads the bytes that finefield.report.packing writes: a length, a JSON header, then the arrays that it points to.

const ARRAY_TYPES = { float64: Float64Array, float32: Float32Array, int32: Int32Array };

/** The packed value. Vectors become typed arrays, and matrices arrays of rows, all views of one buffer. */
export function unpack(bytes) {
  // Typed arrays must be aligned, which a view into a larger message need not be.
  const { buffer, byteOffset } = bytes.byteOffset % 8 ? new Uint8Array(bytes) : bytes;
  const length = new DataView(buffer, byteOffset).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, byteOffset + 8, length));
  return JSON.parse(header, (_, value) => {
    if (value?.$float) return Number(value.$float);
    if (!value?.$array) return value;
    const size = value.shape.reduce((a, b) => a * b, 1);
    return nest(new ARRAY_TYPES[value.$array](buffer, byteOffset + 8 + length + value.start, size), value.shape);
  });
}

export function fromBase64(text) {
  const encoded = atob(text);
  const decoded = new Uint8Array(encoded.length);
  for (let i = 0; i < decoded.length; i++) decoded[i] = encoded.charCodeAt(i);
  return decoded;
}

function nest(flat, [rows, ...rest]) {
  if (!rest.length) return flat;
  const size = flat.length / rows;
  return Array.from({ length: rows }, (_, row) => nest(flat.subarray(row * size, (row + 1) * size), rest));
}
