// Labels that hold for whole captures: a list of files, or a folder for each class.
import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { blamePath, InputError } from '../../common/errors.js';
import { findColumn, type Form, labelColumn, type LabelNames } from './form.js';

export interface LabelledFile {
  path: string;
  label: number;
}

const FILE_COLUMNS = ['file', 'filename', 'filepath', 'path', 'capture', 'pcap', 'pcapfile', 'files'];
/** tcpdump numbers the files that it rotates: trace.pcap, trace.pcap1, … */
export const CAPTURE_NAME = /\.(pcap|pcapng|cap|dmp)\d*(\.gz)?$/i;
const byNumberedName = new Intl.Collator('en', { numeric: true }).compare;

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw blamePath(path, error);
  }
}

function entries(folder: string): string[] {
  try {
    return readdirSync(folder)
      .filter((name) => !name.startsWith('.') && name !== '__MACOSX')
      .sort(byNumberedName);
  } catch (error) {
    throw blamePath(folder, error);
  }
}

/** The file itself, or the captures anywhere below a folder, in the order of their names. */
export function capturesAt(path: string): string[] {
  const seen = new Set<string>();
  const below = (folder: string): string[] => {
    // A link may lead back up.
    if (seen.size === seen.add(realpathSync.native(folder)).size) return [];
    return entries(folder).flatMap((name) => {
      const entry = join(folder, name);
      return isFolder(entry) ? below(entry) : CAPTURE_NAME.test(name) ? [entry] : [];
    });
  };
  const found = isFolder(path) ? below(path) : [path];
  if (found.length === 0)
    throw new InputError(`${path}: expected files named *.pcap, *.pcapng or *.cap in this folder`);
  return found;
}

export function classFolders(root: string, names: LabelNames): LabelledFile[] {
  const [inside, wanted] = [entries(root), 'expected a folder for each class, with its captures inside'];
  const stray = inside.find((name) => CAPTURE_NAME.test(name) && !isFolder(join(root, name)));
  if (stray) throw new InputError(`${join(root, stray)}: belongs to no class; ${wanted}`);
  const folders = inside.filter((name) => isFolder(join(root, name)));
  if (folders.length === 0) throw new InputError(`${root}: ${wanted}`);
  return folders.flatMap((name) => {
    const folder = join(root, name);
    const label = names.indexOf(name, folder);
    return label < 0 ? [] : capturesAt(folder).map((path) => ({ path, label }));
  });
}

/** Windows writes backslashes, and macOS stores an accent apart from its letter. */
function locate(list: string, cell: string, where: string): string {
  if (!cell) throw new InputError(`${where}: expected a capture's path`);
  const pathOf = (text: string) => (isAbsolute(text) ? text : join(dirname(list), text));
  for (const text of [cell, cell.replaceAll('\\', '/')]) {
    for (const form of [undefined, 'NFC', 'NFD']) {
      const path = pathOf(form ? text.normalize(form) : text);
      if (existsSync(path)) return path;
    }
  }
  throw new InputError(`${where}: ${pathOf(cell)}: no such file or folder`);
}

/** Paths count from the list's own folder. */
export function fileListForm(list: string, names: LabelNames): Form<LabelledFile[]> {
  return (columns) => {
    const [fileAt, labelAt] = [findColumn(columns, FILE_COLUMNS), labelColumn(columns)];
    if (fileAt < 0 || labelAt < 0) return undefined;
    const files = new Map<string, LabelledFile>();
    return {
      onRow(cells, where) {
        const label = names.indexOf(cells[labelAt], where);
        if (label < 0) return;
        for (const path of capturesAt(locate(list, cells[fileAt], where))) {
          const real = realpathSync.native(path);
          const earlier = files.get(real)?.label ?? label;
          if (earlier !== label) throw new InputError(`${where}: ${path} is already labelled ${names.names[earlier]}`);
          files.set(real, { path, label });
        }
      },
      finish: () => [...files.values()],
    };
  };
}
