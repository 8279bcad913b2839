import { once } from 'node:events';
import { open, rm } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { codeOf } from '../../common/errors.js';

/** Keeps other daemons out of a folder by listening on a socket in it. Unlike a file, that ends with its process. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  const handle = await open(folder);
  // A socket's path has about 100 bytes; on Linux the open folder has a short name.
  const path = join(process.platform === 'linux' ? `/proc/self/fd/${handle.fd}` : folder, 'lock');
  const server = createServer((socket) => socket.destroy()).unref();
  const listen = () => once(server.listen(path), 'listening');
  try {
    await listen().catch(async (error) => {
      if (codeOf(error) !== 'EADDRINUSE') throw error;
      const answers = await once(connect(path).resume(), 'connect').then(
        () => true,
        () => false,
      );
      if (answers) throw new Error(`${folder}: another jewel daemon is using this state folder`);
      await rm(path);
      await listen();
    });
  } catch (error) {
    await handle.close();
    throw error;
  }
  return async () => {
    await once(server.close(), 'close');
    await handle.close();
  };
}
