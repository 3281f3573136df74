import type { ConnectionOptions } from "node:tls";
import { show } from "./check.js";
import type { ClientOptions } from "./options.js";

export interface HostPort {
  host: string;
  port: number;
}

/** All that it takes to talk to one node. */
export interface Address extends HostPort {
  /** HOST:PORT, which is safe to print. */
  label: string;
  username: string;
  password: string;
  db: number;
  tls: ConnectionOptions | undefined;
}

const DEFAULT_PORT = 6379;
const HOST_PORT = /^(\[[^\]]+\]|[^\s:@,/?#]+):\d+$/;
const REDIS_URL = /^rediss?:\/\/[^/?#]+(\/\d*)?$/i;

/** Reads the addresses. What one leaves out comes from the other options. */
export function parseAddresses(options: ClientOptions): Address[] {
  const given: unknown = typeof options.addrs === "string" ? options.addrs.split(",") : options.addrs;
  if (!Array.isArray(given) || given.length === 0) {
    throw new TypeError("addrs has no address: expected an array of at least one HOST:PORT");
  }
  const addresses = given.map((text: unknown, i) => {
    const address = typeof text === "string" ? parse(text.trim(), options) : undefined;
    if (address) return address;
    // Part of a password may be in any address of a list that has a URL.
    const shown = /[@/]/.test(given.join()) ? "" : ` (${show(text)})`;
    throw new TypeError(
      `address ${i + 1}${shown}: expected HOST:PORT or redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB], ` +
        "with a port from 1 to 65535, and punctuation in the password percent-encoded",
    );
  });
  const databases = new Set(addresses.map((address) => address.db));
  if (databases.size > 1) {
    throw new TypeError(`the addresses have databases ${[...databases].join(" and ")}: expected the same for all`);
  }
  return addresses;
}

function parse(text: string, { username = "", password = "", tls = false }: ClientOptions): Address | undefined {
  if (!HOST_PORT.test(text) && !REDIS_URL.test(text)) return undefined;
  try {
    const url = new URL(REDIS_URL.test(text) ? text : `${tls ? "rediss" : "redis"}://${text}`);
    const port = Number(url.port || DEFAULT_PORT);
    if (port === 0 || url.hostname.includes(",")) return undefined;
    const tlsOptions = typeof tls === "object" ? tls : {};
    return {
      label: `${url.hostname}:${port}`,
      host: url.hostname.replace(/^\[|\]$/g, ""),
      port,
      username: decodeURIComponent(url.username) || username,
      password: decodeURIComponent(url.password) || password,
      db: Number(url.pathname.slice(1)),
      tls: url.protocol === "rediss:" ? tlsOptions : undefined,
    };
  } catch {
    return undefined; // the parser's own error repeats the password
  }
}
