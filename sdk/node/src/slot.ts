export const SLOTS = 16384;

/** Hashes a lock's name as Redis Cluster does a key, by the CRC-16 of XMODEM. If it has a {tag}, only that counts. */
export function slotOf(name: string): number {
  const tag = /^[^{]*\{([^}]+)\}/.exec(name)?.[1];
  let crc = 0;
  for (const byte of Buffer.from(tag ?? name)) {
    crc ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return crc % SLOTS;
}
