import { useEffect, useRef, useState } from "preact/hooks";
import type { Draft, Image } from "../shared/messages.js";
import { listen, storeDraft, storedDraft } from "./host.js";
import { readImage } from "./images.js";

/** The text and the images that have not been sent, and the way back through earlier prompts. */
export function useDraft(earlierPrompts: () => string[]) {
  const [text, setText] = useState(storedDraft);
  const [images, setImages] = useState<Image[]>([]);
  const [problem, setProblem] = useState<string>();
  const sent = useRef<string[]>([]);
  /** The draft and then the prompts from the newest, while the user goes through them. */
  const recall = useRef<{ texts: string[]; at: number }>(undefined);

  useEffect(() => storeDraft(text), [text]);
  useEffect(
    () =>
      listen((message) => {
        if (message.type === "insert") {
          setText((text) => text + (/\S$/.test(text) ? " " : "") + message.text);
        } else if (message.type === "restore") {
          setText((text) => [message.draft.text, text].filter(Boolean).join("\n\n"));
          setImages((images) => [...message.draft.images, ...images]);
        }
      }),
    [],
  );

  return {
    text,
    images,
    problem,
    edit(changed: string) {
      if (recall.current) recall.current.texts[recall.current.at] = changed;
      setText(changed);
    },
    /** Goes back by one prompt, or forward with -1. It says whether there was one. */
    step(by: 1 | -1): boolean {
      const prompts = new Set([...earlierPrompts(), ...sent.current].reverse());
      const { texts, at } = recall.current ?? { texts: [text, ...prompts], at: 0 };
      const recalled = texts[at + by];
      if (recalled === undefined) return false;
      recall.current = at + by > 0 ? { texts, at: at + by } : undefined;
      setText(recalled);
      return true;
    },
    addImages(files: Iterable<File>) {
      setProblem(undefined);
      for (const file of files) {
        readImage(file).then(
          (image) => setImages((images) => [...images, image]),
          (error: Error) => setProblem(error.message),
        );
      }
    },
    removeImage: (image: Image) => setImages(images.filter((other) => other !== image)),
    /** Empties the composer, and gives what it held. */
    take(): Draft {
      sent.current.push(text);
      recall.current = undefined;
      setText("");
      setImages([]);
      setProblem(undefined);
      return { text, images };
    },
  };
}
