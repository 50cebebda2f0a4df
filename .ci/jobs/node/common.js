/** The server's address. SERVER_PORT names its port on loopback. */
export const address = { host: "127.0.0.1", port: Number(process.env.SERVER_PORT ?? Number.NaN) };
