"""What a run keeps on disk: its journal, its code trees and its scratch copies."""
