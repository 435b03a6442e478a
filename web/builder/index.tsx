import { Page } from '../ui/page.tsx';

export default function Builder() {
  return <Page title="Builder">{null}</Page>;
}
