import type { Image } from "../shared/messages.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/** The daemon's limit. */
const MAX_IMAGE_BYTES = 10 * 1024 * 1024;

export function readImage(file: File): Promise<Image> {
  const { name, type: mediaType, size } = file;
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(mediaType)) {
      throw new Error(`${name} is not a PNG, JPEG, GIF or WebP image. Name a file with @.`);
    }
    if (size > MAX_IMAGE_BYTES) throw new Error(`${name} is over the limit of 10 MiB.`);
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${name} can't be read.`));
    reader.onload = () => {
      const address = reader.result as string;
      resolve({ name, mediaType, data: address.slice(address.indexOf(",") + 1) });
    };
    reader.readAsDataURL(file);
  });
}
